// The sine and cosine of floats, with no table in memory and no division.
#include "builtin.h"

// An angle as `quarters` times pi/2, plus `rest`, which is within about pi/4 of 0.
typedef struct { float rest; uint quarters; } Angle;

HELPER uint shifted(uint high, uint low, uint amount) { return __builtin_elementwise_fshl(high, low, amount); }

// Multiplies by the 96 bits of 2/pi that matter at this exponent, in integers.
HELPER Angle reduce_large(float x) {
    const uint8 two_over_pi = {0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    uint start = (as_uint(x) >> 23) - 120, word = start >> 5;
    uint4 words = word == 0 ? two_over_pi.s0123 : word == 1 ? two_over_pi.s1234
                : word == 2 ? two_over_pi.s2345 : word == 3 ? two_over_pi.s3456 : two_over_pi.s4567;
    uint mantissa = (as_uint(x) & 0x7fffff) | 0x800000;
    ulong lower = (ulong)mantissa * shifted(words.y, words.z, start) + ((ulong)mantissa * shifted(words.z, words.w, start) >> 32);
    uint upper = mantissa * shifted(words.x, words.y, start) + (uint)(lower >> 32);

    // The top two bits count quarters, and the other 62 are a signed fraction of one.
    uint sign = (int)(upper << 2) >> 31, high = (upper ^ sign) & 0x1fffffff, low = (uint)lower ^ sign;
    float leading = (int)(high & ~0x1f), trailing = (float)(int)shifted(high & 0x1f, low, 19) + (int)(low & 0x1fff) * 0x1p-13f;
    float rest = leading * 0x1.921fb6p-30f + (leading * -0x1.777a5cp-55f + trailing * 0x1.921fb6p-49f);
    return (Angle){x < INFINITY ? as_float(as_uint(rest) ^ (sign << 31)) : NAN, (upper + 0x20000000) >> 30};
}

// For x >= 0. The first three parts of pi/2 are short enough that their products are exact.
HELPER Angle reduce(float x) {
    if (x >= 4096)
        return reduce_large(x);
    float rounded = x * M_2_PI_F + ROUNDER, n = rounded - ROUNDER;
    float rest = n * 0x1.2aep-18f + (n * -0x1.922p+0f + x);
    return (Angle){n * -0x1.184698p-44f + (n * 0x1.deap-31f + rest), as_uint(rounded)};
}

// One polynomial serves sine and cosine, with its coefficients chosen.
HELPER float near_zero(float rest, bool is_cosine) {
    float4 c = is_cosine ? (float4)(-0.5f, 0.041666646f, -0.0013887308f, 2.4432109e-05f)
                         : (float4)(-0.16666655f, 0.008332189f, -1.9518188e-04f, 0);
    float square = rest * rest, first = is_cosine ? 1 : rest;
    return (((c.w * square + c.z) * square + c.y) * square + c.x) * (square * first) + first;
}

HELPER float with_sign(float result, uint quarters, uint sign) {
    return as_float(as_uint(result) ^ (((quarters << 30) ^ sign) & 0x80000000));
}

HELPER float sine(float rest, uint quarters, uint sign) { return with_sign(near_zero(rest, quarters & 1), quarters, sign); }

BUILTIN float sin(float x) {
    Angle angle = reduce(fabs(x));
    return sine(angle.rest, angle.quarters, as_uint(x));
}

BUILTIN float cos(float x) {
    Angle angle = reduce(fabs(x));
    return sine(angle.rest, angle.quarters + 1, 0);
}

BUILTIN float sincos(float x, private float *cosine) {
    Angle angle = reduce(fabs(x));
    float odd = near_zero(angle.rest, false), even = near_zero(angle.rest, true);
    *cosine = with_sign(angle.quarters & 1 ? odd : even, angle.quarters + 1, 0);
    return with_sign(angle.quarters & 1 ? even : odd, angle.quarters, as_uint(x));
}

BUILTIN float tan(float x) {
    float cosine, sine = sincos(x, &cosine);
    return sine / cosine;
}

BUILTIN double sincos(double x, private double *cosine);

HELPER double sine(double rest, uint quarters, uint sign) {
    double cosine, sine = sincos(rest, &cosine), result = quarters & 1 ? cosine : sine;
    return ((quarters << 30) ^ sign) >> 31 ? -result : result;
}

// Half turns are reduced exactly. Adding 0 makes a zero positive, as the specification has it for x >= 0.
#define IN_HALF_TURNS(real, PI)                                                          \
    HELPER real turned(real x, uint more_quarters) {                                     \
        real within = fabs(x) - 2 * trunc(fabs(x) / 2), n = rint(2 * within);            \
        return sine((within - n / 2) * PI, (n < 5 ? (int)n : 0) + more_quarters, 0) + 0; \
    }                                                                                    \
    BUILTIN real sinpi(real x) { return signbit(x) ? -turned(x, 0) : turned(x, 0); }     \
    BUILTIN real cospi(real x) { return turned(x, 1); }                                  \
    BUILTIN real tanpi(real x) { return sinpi(x) / cospi(x); }

IN_HALF_TURNS(float, M_PI_F)
IN_HALF_TURNS(double, M_PI)
