// Projects the level's vertices, as offsets from the eye.

uniform vec3 eye;
uniform mat3 projection;  // Offset to (x, y, depth).
uniform float pixel_size;  // At a depth of 1.

in vec3 position;
in vec3 normal;
in vec4 color;
in float is_sky;
in float layer;  // Where surfaces share a plane, the lowest layer shows.

out vec3 offset;
out vec3 smooth_normal;
flat out vec4 paint;
flat out float sky;
flat out float sink;  // To subtract from 1 / depth.

const float NEAR = 4.0;  // Depth is clamped there, not clipped. There is no far plane.
const float LAYER_PIXELS = 1.0 / 64.0;  // Four times the step to which a GPU snaps a vertex.
const float DEPTH_STEP = 1.0 / (NEAR * 16777216.0);  // Of 1 / depth, in a 24-bit buffer.

void main() {
    offset = position - eye;
    smooth_normal = normal;
    paint = color;
    sky = is_sky;

    // Lowers the whole plane by the same share of a pixel, without moving it on the screen.
    float eye_height = max(abs(dot(normal, offset)), 1.0);
    sink = layer * LAYER_PIXELS * pixel_size / eye_height;

    vec3 view = projection * offset;
    float z = view.z - 2.0 * NEAR * (1.0 - view.z * (sink + 3.0 * layer * DEPTH_STEP));
    gl_Position = vec4(view.xy, z, view.z);
}
