// What lies infinitely far away in a direction.

uniform sampler2DArray sky_sides;  // +X, -X, +Y, -Y, +Z, -Z

const float EARTH_RADIUS = 4096.0;

vec3 sky_gradient(vec3 direction) {
    vec3 overhead = direction.z > 0.0 ? vec3(0.27, 0.47, 0.78) : vec3(0.24, 0.28, 0.36);
    return mix(vec3(0.80, 0.85, 0.90), overhead, sqrt(abs(direction.z)));
}

vec3 sky_box(vec3 direction) {
    vec3 size = abs(direction);
    vec3 d = direction / max(size.x, max(size.y, size.z));
    vec3 place;  // Rightwards, upwards, and the side.
    if (size.x >= size.y && size.x >= size.z) {
        place = d.x > 0.0 ? vec3(-d.y, d.z, 0.0) : vec3(d.y, d.z, 1.0);
    } else if (size.y >= size.z) {
        place = d.y > 0.0 ? vec3(d.x, d.z, 2.0) : vec3(-d.x, d.z, 3.0);
    } else {
        place = d.z > 0.0 ? vec3(-d.y, -d.x, 4.0) : vec3(-d.y, d.x, 5.0);
    }
    return textureLod(sky_sides, vec3(0.5 + vec2(0.5, -0.5) * place.xy, place.z), 0.0).rgb;
}

// Texture coordinates on a sphere that is `height` above the eye.
vec2 clouds(vec3 direction, float height) {
    float below = EARTH_RADIUS * direction.z;
    float range = sqrt(below * below + height * (height + 2.0 * EARTH_RADIUS)) - below;
    return acos(range * direction.xy / (EARTH_RADIUS + height));
}
