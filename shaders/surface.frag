// The level in one colour, or BY_LEAF in the colour of the leaf that each pixel faces into.

#include "depth.glsl"

in vec3 offset;
out vec4 pixel;

#ifdef BY_LEAF
#include "table.glsl"

uniform vec3 eye;
uniform float opacity;
uniform sampler2D planes;
uniform sampler2D children;
uniform sampler2D colors;

const float STAND_OFF = 0.5;  // A wall lies on its leaf's boundary.

vec4 paint() {
    vec3 normal = normalize(cross(dFdx(offset), dFdy(offset)));
    normal = faceforward(normal, offset, normal);
    vec3 point = eye + offset + STAND_OFF * (normal - 0.25 * normalize(offset));
    int node = 0;
    while (node >= 0) {
        vec4 plane = look_up(planes, node);
        vec2 pair = look_up(children, node).xy;
        node = int(dot(plane.xyz, point) >= plane.w ? pair.x : pair.y);
    }
    float shade = dot(normal * normal, vec3(0.84, 0.68, normal.z > 0.0 ? 1.0 : 0.56));
    return vec4(look_up(colors, ~node).rgb * shade, opacity);
}
#else
uniform vec4 color;

vec4 paint() {
    return color;
}
#endif

void main() {
    pixel = paint();
    write_depth(0.0);
}
