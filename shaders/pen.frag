#include "depth.glsl"

uniform float strength;

flat in vec4 ink;
out vec4 pixel;

void main() {
    pixel = vec4(ink.rgb, ink.a * strength);
    write_depth(0.0);
}
