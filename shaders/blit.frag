// Copies a texture. At half its size, linear filtering gives the mean of four texels.

uniform sampler2D picture;

in vec2 st;
out vec4 pixel;

void main() {
    pixel = texture(picture, st);
}
