// Functions that libclc gets wrong: powers of doubles, and `erfc`.
// Its `erf` is right, but has five branches.
#include "builtin.h"
#include "powers.h"

// x^(y + y_low) for x >= 0. The logarithm, 2 atanh((m - 1) / (m + 1)), is carried in two doubles.
HELPER double power(double x, double y, double y_low) {
    int exponent;
    double m = frexp(x, &exponent);
    exponent -= m < M_SQRT1_2;
    m *= m < M_SQRT1_2 ? 2 : 1;
    double f = m - 1, inverse = 1 / (2 + f), s = f * inverse, s_low = fma(-s, f, f - 2 * s) * inverse;
    double square = s * s, cube = square * s;
    double cube_low = fma(square, s, -cube) + (fma(s, s, -square) * s + 3 * square * s_low);
    double series = (((2.0 / 25 * square + 2.0 / 23) * square + 2.0 / 21) * square + 2.0 / 19) * square + 2.0 / 17;
    series = (((series * square + 2.0 / 15) * square + 2.0 / 13) * square + 2.0 / 11) * square + 2.0 / 9;
    // The last term is what 2.0 / 3 lacks.
    series = ((series * square + 2.0 / 7) * square + 2.0 / 5) * square + 0x1.5555555555555p-55;
    double leading = cube * (2.0 / 3), near = 2 * s + leading;
    double whole = exponent * 0x1.62e42fefa38p-1, sum = whole + near;
    double rest = fma(cube, 2.0 / 3, -leading) + cube_low * (2.0 / 3 + series) + 2 * s_low + ((2 * s - near) + leading);
    rest += ((whole - sum) + near) + exponent * 0x1.ef35793c7673p-45 + cube * series;
    double logarithm = sum + rest, logarithm_low = (sum - logarithm) + rest;

    double product = y * (x > 0 && x < INFINITY ? logarithm : x == 0 ? -INFINITY : x > 0 ? x : NAN);
    double product_low = fma(y, logarithm, -product) + (y * logarithm_low + y_low * logarithm);
    return exp(product) * (fabs(product) < 746 ? 1 + product_low : 1);
}

POWERS(double)

// erfc(x) e^(x^2) is smooth in 2 / (2 + x). The polynomial is a minimax fit.
BUILTIN float erfc(float x) {
    float size = fabs(x) > 10.2f ? 10.2f : fabs(x), t = 2 / (2 + size), u = t - 0.5f, square = size * size;
    float series = (((-0.059403993f * u + 0.0484494f) * u + 0.09543238f) * u - 0.10303407f) * u - 0.17188132f;
    series = (((series * u + 0.14574365f) * u + 0.55893993f) * u + 0.6871609f) * u + 0.51079136f;
    float tail = t * series * (1 - fma(size, size, -square)) * exp(-square);
    return x < 0 ? 2 - tail : tail;
}

// From 1 up, the logarithm of erfc(x) is smooth. The polynomials are Chebyshev fits.
BUILTIN float erf(float x) {
    float square = x * x, u = (fabs(x) > 4 ? 4 : fabs(x)) - 1;
    float near = ((-0.000564806f * square + 0.004921762f) * square - 0.026715055f) * square + 0.11280317f;
    near = (near * square - 0.37612343f) * square + 1.1283791f;
    float far = (((-1.914797e-05f * u + 0.00032320767f) * u - 0.002610483f) * u + 0.014041084f) * u - 0.059599657f;
    far = ((far * u - 1.2164865f) * u - 3.8072052f) * u - 2.6684172f;
    return u < 0 ? near * x : copysign(1 - exp2(far), x);
}
