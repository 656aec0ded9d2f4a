// The waves of shader scripts. Each has a period of 1.

uniform float seconds;

const float TURN = 6.28318531;

// `wave` is base, amplitude, phase and frequency.
float phase(vec4 wave, float lag) { return fract(wave.z + lag + wave.w * seconds); }

float wave_sin(float x) { return sin(TURN * x); }
float wave_square(float x) { return x < 0.5 ? 1.0 : -1.0; }
float wave_triangle(float x) { return 1.0 - abs(4.0 * fract(x + 0.25) - 2.0); }
float wave_sawtooth(float x) { return x; }
float wave_inversesawtooth(float x) { return 1.0 - x; }
