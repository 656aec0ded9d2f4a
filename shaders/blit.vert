// A strip of two triangles that covers the viewport.

out vec2 st;

void main() {
    st = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(2.0 * st - 1.0, 0.0, 1.0);
}
