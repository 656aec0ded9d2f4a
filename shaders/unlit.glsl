// Shades a level that has no light of its own, so that shape, size and distance can be read.

uniform vec3 eye_in_grid;  // The eye, modulo the period of the grid.

// Linear light on a surface that faces +X, +Y, +Z (the columns), and -X, -Y, -Z. Any two that can
// meet at an edge differ in brightness and in warmth.
const mat3 LIGHT_POSITIVE = mat3(0.62, 0.60, 0.58,  0.31, 0.32, 0.37,  0.98, 0.95, 0.88);
const mat3 LIGHT_NEGATIVE = mat3(0.80, 0.73, 0.62,  0.42, 0.43, 0.48,  0.24, 0.22, 0.22);
const vec3 HEADLIGHT = vec3(0.44, 0.40, 0.34);
const float HEADLIGHT_RANGE = 320.0;  // Where it has fallen to a half.
const vec3 HAZE = vec3(0.045, 0.06, 0.095);
const float HAZE_RANGE = 1800.0;
const float GRID_CELL = 64.0;

vec3 light(vec3 normal, vec3 direction, float range) {
    float reach = range / HEADLIGHT_RANGE;
    float facing = 0.25 + 0.75 * abs(dot(normal, direction));
    vec3 share = normal * abs(normal);
    return LIGHT_POSITIVE * max(share, 0.0) + LIGHT_NEGATIVE * max(-share, 0.0)
        + HEADLIGHT * facing / (1.0 + reach * reach);
}

// How much of this pixel the grid's lines cover, from 0 to 1.
float grid(vec3 normal) {
    vec3 cell = (offset + eye_in_grid) / GRID_CELL;
    vec3 footprint = fwidth(cell) + 1e-6;
    const float HALF_WIDTH = 0.5 / GRID_CELL;
    vec3 gap = abs(fract(cell + 0.5) - 0.5);
    vec3 covered = (min(gap + footprint, HALF_WIDTH) - max(gap - footprint, -HALF_WIDTH)) / (2.0 * footprint);
    vec3 lines = max(covered, 0.0) * clamp(2.0 - 4.0 * footprint, 0.0, 1.0);
    // No lines across the axis that the surface faces most. The weights settle ties at 45 degrees.
    vec3 lean = abs(normal) * vec3(1.02, 1.0, 1.04);
    lines *= step(lean, max(lean.yzx, lean.zxy));
    return max(lines.x, max(lines.y, lines.z));
}

// `lines` is from `grid`.
vec3 shade(vec3 color, float lines) {
    float range = length(offset);
    // Squares and square roots are near enough to the sRGB curve, and cheap without a GPU.
    vec3 lit = color * color * light(facing(), offset / range, range) * (1.0 - 0.28 * lines);
    lit /= 1.0 + 0.4 * max(lit - 0.6, 0.0);  // So that white keeps its shape.
    return sqrt(mix(lit, HAZE, 0.6 * range / (range + HAZE_RANGE)));
}
