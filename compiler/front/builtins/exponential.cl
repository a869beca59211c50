// The exponentials, logarithms and powers of floats, with no branch or table, and few divisions: that keeps
// them small as hardware, and lets them run in SIMD lanes. The polynomials are minimax fits.
#include "builtin.h"
#include "powers.h"

// Each first part is short enough that its product with an exponent is exact.
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f
#define LOG10_2_HIGH 0x1.344p-2f
#define LOG10_2_LOW 0x1.3509f8p-18f

// Rounds as ROUNDER does, and leaves the sum of two floats' exponent fields in the lowest bits.
#define BIASED_ROUNDER (ROUNDER + 254)

// x * 2^n in two steps, where `rounded` is n + BIASED_ROUNDER. A result that `vanishes` is made 0 without
// an underflow, which is slow on some processors.
HELPER float scaled(float x, float rounded, bool vanishes) {
    uint first = as_uint(rounded) << 22 & 0x7f800000;
    return x * as_float(first) * (vanishes ? 0 : as_float((as_uint(rounded) << 23) - first));
}

// e^r * 2^n for |r| <= ln(2) / 2.
HELPER float scaled_exp(float r, float rounded, bool vanishes) {
    float series = 0.008289837f * r + 0.04189853f;
    return scaled((((series * r + 0.16667648f) * r + 0.49999145f) * r + 0.9999997f) * r + 1, rounded, vanishes);
}

// ln(2) is taken away in two parts, and `reduced` is what is left.
#define REDUCE_EXP(x)                                                             \
    x = within(x, -104, 89);                                                      \
    float rounded = x * M_LOG2E_F + BIASED_ROUNDER, n = rounded - BIASED_ROUNDER; \
    float reduced = n * -LN2_LOW + (n * -LN2_HIGH + x)

BUILTIN float exp(float x) {
    REDUCE_EXP(x);
    return scaled_exp(reduced, rounded, x == -104);
}

BUILTIN float exp2(float x) {
    x = within(x, -151, 129);
    float rounded = x + BIASED_ROUNDER;
    return scaled_exp((x - (rounded - BIASED_ROUNDER)) * M_LN2_F, rounded, x == -151);
}

BUILTIN float exp10(float x) {
    x = within(x, -46, 39);
    float rounded = x * (M_LN10_F / M_LN2_F) + BIASED_ROUNDER, n = rounded - BIASED_ROUNDER;
    float r = n * -LOG10_2_LOW + (n * -LOG10_2_HIGH + x), series = (0.20768452f * r + 0.5417053f) * r + 1.171249f;
    return scaled((((series * r + 2.034659f) * r + 2.650949f) * r + 2.3025851f) * r + 1, rounded, x == -46);
}

// (e^x - 1) / 2, which is finite wherever sinh(x) is. It loses the last bits of a subnormal x.
HELPER float halved_expm1(float x, float least, float most) {
    x = within(x, least, most);
    float rounded = x * M_LOG2E_F + ROUNDER, n = rounded - ROUNDER, r = n * -LN2_LOW + (n * -LN2_HIGH + x);
    float series = (((0.0013871329f * r + 0.008366477f) * r + 0.04166743f) * r + 0.16666545f) * r + 0.49999997f;
    float quarter = as_float((as_uint(rounded) + 125) << 23);
    return 2 * (quarter * (series * (r * r) + r) + (quarter - 0.25f));
}

BUILTIN float expm1(float x) { return fabs(x) < 0x1p-25f ? x : 2 * halved_expm1(x, -18, 89); }

BUILTIN float sinh(float x) {
    float part = halved_expm1(fabs(x), 0, 89.5f), capped = part > 0x1p30f ? 0x1p30f : part;
    return fabs(x) < 0x1p-12f ? x : copysign(0.5f * (capped / (capped + 0.5f)) + part, x);
}

BUILTIN float cosh(float x) {
    float part = halved_expm1(fabs(x), 0, 89.5f) + 0.5f;
    return part + 0.25f / (part > 0x1p30f ? 0x1p30f : part);
}

BUILTIN float tanh(float x) {
    float part = halved_expm1(2 * fabs(x), 0, 20);
    return fabs(x) < 0x1p-12f ? x : copysign(part / (part + 1), x);
}

// x as (1 + fraction) * 2^exponent, with 1 + fraction between sqrt(1/2) and sqrt(2).
typedef struct { float fraction, exponent; } Split;

HELPER Split split(float x) {
    bool is_tiny = as_uint(x) < 0x800000;
    uint bits = as_uint(is_tiny ? x * 0x1p23f : x);
    int exponent = (int)(bits - 0x3f3504f3) >> 23;
    return (Split){as_float(bits - ((uint)exponent << 23)) - 1, is_tiny ? exponent - 23 : exponent};
}

HELPER float log_of_one_plus(float f) {
    float series = ((0.087405376f * f - 0.14309868f) * f + 0.14916763f) * f - 0.1657003f;
    series = (((series * f + 0.19962157f) * f - 0.25001785f) * f + 0.33333948f) * f - 0.4999999f;
    return series * (f * f) + f;
}

// `usual` is a logarithm of x, if x is positive and finite.
HELPER float with_log_edges(float x, float usual) {
    return x == 0 ? -INFINITY : as_uint(x) < 0x7f800000 ? usual : as_uint(x) == 0x7f800000 ? INFINITY : NAN;
}

BUILTIN float log(float x) {
    Split parts = split(x);
    return with_log_edges(x, parts.exponent * M_LN2_F + log_of_one_plus(parts.fraction));
}

BUILTIN float log2(float x) {
    Split parts = split(x);
    return with_log_edges(x, log_of_one_plus(parts.fraction) * M_LOG2E_F + parts.exponent);
}

BUILTIN float log10(float x) {
    Split parts = split(x);
    float small = parts.exponent * LOG10_2_LOW + log_of_one_plus(parts.fraction) * M_LOG10E_F;
    return with_log_edges(x, parts.exponent * LOG10_2_HIGH + small);
}

// The fraction of 1 + x is taken from x itself, as the sum is rounded.
BUILTIN float log1p(float x) {
    uint exponent_bits = (as_uint(1 + x) - 0x3f3504f3) & 0xff800000;
    float fraction = as_float(as_uint(x) - exponent_bits) + (0.25f * as_float(0x40800000 - exponent_bits) - 1);
    float exponent = (int)exponent_bits >> 23;
    return x == 0 ? x : with_log_edges(1 + x, exponent * LN2_HIGH + (exponent * LN2_LOW + log_of_one_plus(fraction)));
}

// A third of the bits gives the root's inverse to 4%. One step brings that to 2^-16, and another ends it.
BUILTIN float cbrt(float x) {
    bool is_tiny = fabs(x) < 0x1p-120f;
    float size = fabs(x) * (is_tiny ? 0x1p24f : 1);
    float inverse = as_float(0x54a21d2a - (int)(as_int(size) * (1.0f / 3)));
    float error = 1 - (size * inverse) * (inverse * inverse);
    inverse += inverse * error * ((14.0f / 81 * error + 2.0f / 9) * error + 1.0f / 3);
    float root = size * inverse * inverse;
    root += root * (2.0f / 3) * (1 - root * inverse);
    return size > 0 && as_uint(size) < 0x7f800000 ? copysign(root * (is_tiny ? 0x1p-8f : 1), x) : x;
}

// x^(y + y_low) for x >= 0. The logarithm is carried in two floats, as y magnifies its error.
HELPER float power(float x, float y, float y_low) {
    Split parts = split(x);
    float f = parts.fraction, square = f * f, square_low = fma(f, f, -square);
    float series = (((-0.05893287f * f + 0.10544293f) * f - 0.10816289f) * f + 0.11055922f) * f - 0.12427477f;
    series = ((((series * f + 0.14283456f) * f - 0.16669145f) * f + 0.20000155f) * f - 0.24999973f) * f + 0.3333333f;
    float near = f - 0.5f * square, near_low = (f - near) - 0.5f * square;
    float whole = parts.exponent * LN2_HIGH, sum = whole + near, sum_low = (whole - sum) + near;
    float rest = parts.exponent * LN2_LOW + (sum_low + (near_low - 0.5f * square_low));
    rest = fma(fma(square, f, square_low * f), series, rest);
    float logarithm = sum + rest, logarithm_low = (sum - logarithm) + rest;

    float product = y * with_log_edges(x, logarithm);
    float product_low = fma(y, logarithm, -product) + (y * logarithm_low + y_low * logarithm);
    product_low = fabs(product) < 104 ? product_low : 0;
    REDUCE_EXP(product);
    return scaled_exp(reduced + product_low, rounded, product == -104);
}

POWERS(float)

BUILTIN float pown(float x, int n) {
    float result = power(fabs(x), n, rounding_error(n));
    return n == 0 ? 1 : n == 2 ? x * x : n & 1 ? copysign(result, x) : result;
}

BUILTIN float rootn(float x, int n) {
    float inverse = 1.0f / n, result = power(fabs(x), inverse, fma(-inverse, (float)n, 1.0f) * inverse);
    return n & 1 ? copysign(result, x) : n == 0 || x < 0 ? NAN : result;
}
