// The level's triangles once more, for surface.frag.

#include "projection.glsl"

in vec3 position;
out vec3 offset;

void main() {
    offset = position - eye;
#ifdef BY_LEAF
    gl_Position = project(offset, 0.0);
#else
    gl_Position = project(0.99 * offset, 0.0);  // Nearer, so that a wire shows on its own triangle.
#endif
}
