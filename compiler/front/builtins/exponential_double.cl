// What exponential.cl does for floats, for doubles, with their hyperbolic sine and cosine.
// The polynomials are Chebyshev fits.
#include "builtin.h"

// Each first part is short enough that its product with an exponent is exact.
#define LN2_HIGH 0x1.62e42fefa2p-1
#define LN2_LOW 0x1.9ef35793c7673p-41
#define LOG10_2_HIGH 0x1.34413509f4p-2
#define LOG10_2_LOW 0x1.cff7988f8959bp-41
#define DOUBLE_ROUNDER 0x1.8p52

// e^r * 2^(n + more) for |r| <= ln(2) / 2, where `rounded` is n + DOUBLE_ROUNDER.
HELPER double scaled_exp(double r, double rounded, int more, bool vanishes) {
    double series = (2.510144306746546e-08 * r + 2.76201040447004e-07) * r + 2.7557265921903893e-06;
    series = ((series * r + 2.4801521263149593e-05) * r + 0.00019841269865051488) * r + 0.0013888888917234835;
    series = ((series * r + 0.00833333333332949) * r + 0.04166666666662409) * r + 0.16666666666666669;
    series = ((series * r + 0.5000000000000001) * r + 1) * r + 1;
    int n = (int)as_long(rounded) + more, part = n >> 1;
    return series * double_power_of_two(part) * (vanishes ? 0 : double_power_of_two(n - part));
}

HELPER double exp_times_two_to(double x, int more) {
    x = within(x, -746.0, 711.0);
    double rounded = x * M_LOG2E + DOUBLE_ROUNDER, n = rounded - DOUBLE_ROUNDER;
    return scaled_exp(n * -LN2_LOW + (n * -LN2_HIGH + x), rounded, more, x == -746);
}

BUILTIN double exp(double x) { return exp_times_two_to(x, 0); }

BUILTIN double exp2(double x) {
    x = within(x, -1076.0, 1025.0);
    double rounded = x + DOUBLE_ROUNDER;
    return scaled_exp((x - (rounded - DOUBLE_ROUNDER)) * M_LN2, rounded, 0, x == -1076);
}

BUILTIN double exp10(double x) {
    x = within(x, -324.0, 309.0);
    double rounded = x * (M_LN10 / M_LN2) + DOUBLE_ROUNDER, n = rounded - DOUBLE_ROUNDER;
    return scaled_exp((n * -LOG10_2_LOW + (n * -LOG10_2_HIGH + x)) * M_LN10, rounded, 0, x == -324);
}

// libclc's two read outside their table for a large argument.
BUILTIN double cosh(double x) {
    double rising = exp_times_two_to(fabs(x), -1);
    return rising + 0.25 / rising;
}

BUILTIN double sinh(double x) {
    double rising = exp_times_two_to(fabs(x), -1), square = x * x;
    double series = (1 / 355687428096000.0 * square + 1 / 1307674368000.0) * square + 1 / 6227020800.0;
    series = (((series * square + 1 / 39916800.0) * square + 1 / 362880.0) * square + 1 / 5040.0) * square + 1 / 120.0;
    return copysign(fabs(x) < 1 ? (series * square + 1 / 6.0) * square * x + x : rising - 0.25 / rising, x);
}

// x as m * 2^exponent, with m between sqrt(1/2) and sqrt(2).
typedef struct { double log_of_m, exponent; } Split;

HELPER Split split(double x) {
    // A subnormal number's bits, read as an integer, are that number times 2^1074.
    bool is_tiny = as_ulong(x) < 1ul << 52;
    ulong bits = is_tiny ? as_ulong((as_double(as_ulong(x) | as_ulong(0x1p52)) - 0x1p52)) : as_ulong(x);
    int exponent = (int)((uint)(bits >> 32) - 0x3fe6a09e) >> 20;
    // The logarithm of 1 + f is 2 atanh(s), and 2s is f - sf.
    double f = as_double(bits - ((ulong)exponent << 52)) - 1, s = f / (2 + f), z = s * s;
    double series = ((0.14616576421644387 * z + 0.15331711346672997) * z + 0.18182889433757515) * z + 0.22222211130560726;
    series = ((series * z + 0.28571428626001427) * z + 0.3999999999989945) * z + 0.666666666666667;
    return (Split){(series * z - f) * s + f, (short)(exponent - (is_tiny ? 1074 : 0))};
}

HELPER double with_log_edges(double x, double usual) {
    return x > 0 && x < INFINITY ? usual : x == 0 ? -INFINITY : x > 0 ? x : NAN;
}

BUILTIN double log(double x) {
    Split parts = split(x);
    return with_log_edges(x, parts.exponent * LN2_HIGH + (parts.exponent * LN2_LOW + parts.log_of_m));
}

BUILTIN double log2(double x) {
    Split parts = split(x);
    return with_log_edges(x, parts.log_of_m * M_LOG2E + parts.exponent);
}

BUILTIN double log10(double x) {
    Split parts = split(x);
    return with_log_edges(x, parts.exponent * LOG10_2_HIGH + (parts.exponent * LOG10_2_LOW + parts.log_of_m * M_LOG10E));
}
