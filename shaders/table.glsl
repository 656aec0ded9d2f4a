// Row i of a `Table`.
vec4 look_up(sampler2D table, int i) {
    return texelFetch(table, ivec2(i & 1023, i >> 10), 0);
}
