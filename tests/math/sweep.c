// Runs a kernel on many inputs, and finds its greatest error against the C library's function of doubles.
// REAL is the type, REFERENCE an expression of the double `x`, and PARITY is 1 if that is even, -1 if odd, or else 0.
#define _GNU_SOURCE
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 2048 };
static const int IS_FLOAT = sizeof(REAL) == 4;

void kernel(REAL *restrict out, const REAL *restrict in, int count);

// sin(pi (x - whole)), for a `whole` within a half of x.
static double from_whole(double rest, double whole) { return sin(M_PI * rest) * (fmod(whole, 2) ? -1 : 1); }
static double sin_pi(double x) { return x == rint(x) ? x - x : from_whole(x - rint(x), rint(x)); }
static double cos_pi(double x) { return from_whole(0.5 - fabs(x - rint(x)), rint(x)) + 0; }

// `rest` is what a long double has beyond `exact`.
static double error_of(REAL got, double exact, double rest) {
    const double beyond = IS_FLOAT ? 0x1p128 : 0x1.fffffffffffffp1023, least = IS_FLOAT ? 0x1p-126 : 0x1p-1022;
    double near = fabs(exact) > beyond ? copysign(beyond, exact) : exact;
    double own = fabs(got) > beyond ? copysign(beyond, got) : got;
    double size = fabs(near) < least ? least : fabs(near) == beyond ? beyond * 0.75 : fabs(near);
    double octave = __builtin_bit_cast(double, __builtin_bit_cast(uint64_t, size) & 0x7ff0000000000000);
    double error = fabs(own - near - (fabs(rest) < INFINITY ? rest : 0)) / octave * (IS_FLOAT ? 0x1p23 : 0x1p52);
    int has_wrong_zero = (exact == 0) & (got == 0) & (copysign(1, exact) != copysign(1, got));
    return ((got != got) != (exact != exact)) | has_wrong_zero ? INFINITY : error == error ? error : 0;
}

// Any bits at all, and numbers from 2^-12 to 2^12, some of them with few bits or near 1.
static REAL drawn(uint64_t index) {
    uint64_t bits = index * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    uint64_t kind = index / BLOCK % 8, fraction = bits >> 12, dice = bits & 63;
    uint64_t usual = (1011 + (bits & 4095) * 24 / 4096) << 52 | (kind == 1 ? fraction >> dice << dice : fraction);
    uint64_t near_one = (1023ul << 52) + (bits & 64 ? fraction >> dice : -(fraction >> dice));
    return __builtin_bit_cast(double, kind == 0 ? bits >> 1 : kind == 2 ? near_one : usual);
}

// The arguments are the count of positive inputs and their stride. Each is tried with its negative too.
int main(int, char **arguments) {
    uint64_t count = strtoull(arguments[1], 0, 0), stride = strtoull(arguments[2], 0, 0), tried = 0;
    static REAL in[2 * BLOCK], out[2 * BLOCK];
    static double exact[2 * BLOCK], rest[2 * BLOCK], errors[2 * BLOCK];
    double worst = 0, worst_input = 0, worst_result = 0;
    for (uint64_t first = 0; first < count; first += BLOCK, tried += 2 * BLOCK) {
        for (int i = 0; i < BLOCK; i++) {
            in[i] = IS_FLOAT ? __builtin_bit_cast(float, (uint32_t)((first + i) * stride)) : drawn(first + i);
            in[BLOCK + i] = -in[i];
        }
        kernel(out, in, 2 * BLOCK);
        for (int half = 0; half < (PARITY ? BLOCK : 2 * BLOCK); half += BLOCK)
            for (int i = half; i < half + BLOCK; i++) {
                double x = in[i];
                auto value = REFERENCE;
                exact[i] = value, rest[i] = value - exact[i];
            }
        for (int i = 0; i < (PARITY ? BLOCK : 0); i++)
            exact[BLOCK + i] = PARITY * exact[i], rest[BLOCK + i] = PARITY * rest[i];
        int is_worse = 0;
        for (int i = 0; i < 2 * BLOCK; i++)
            is_worse |= (errors[i] = error_of(out[i], exact[i], rest[i])) > worst;
        for (int i = 0; is_worse && i < 2 * BLOCK; i++)
            if (errors[i] > worst)
                worst = errors[i], worst_input = in[i], worst_result = out[i];
    }
    printf("%lu %g %a %a\n", tried, worst, worst_input, worst_result);
}
