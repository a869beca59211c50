// `tgamma`, and `lgamma` of floats, which libclc gets wrong.
#include "builtin.h"

// Stirling's series, from 10 up. Smaller arguments are raised by the recurrence, negative ones reflected.
BUILTIN double tgamma(double x) {
    double size = fmin(fabs(x), 200.0), raised = size, product = 1;
    int steps = 0;
    for (; raised < 10; raised = size + ++steps)
        product *= raised;
    double inverse = 1 / raised, square = inverse * inverse;
    double series = ((1.0 / 156 * square - 691.0 / 360360) * square + 1.0 / 1188) * square - 1.0 / 1680;
    series = (((series * square + 1.0 / 1260) * square - 1.0 / 360) * square + 1.0 / 12) * inverse;
    // Raising rounded the argument, and there the logarithm of the result has a slope near 2.3.
    series += 2.3 * (size - (raised - steps));
    // The power comes in two halves, as the whole may overflow where the result does not.
    double root = powr(raised, raised / 2 - 0.25);
    double rest = root * exp(-raised) * exp(series) * 2.5066282746310005024 / product;
    if (!(fabs(x) > 0x1p-60))
        return 1 / x;
    return x > 0 ? rest * root : trunc(x) == x ? NAN : M_PI / (size * sinpi(x) * rest) / root;
}

BUILTIN float tgamma(float x) { return tgamma((double)x); }

BUILTIN double lgamma_r(double x, private int *sign);

BUILTIN float lgamma_r(float x, private int *sign) { return lgamma_r((double)x, sign); }

BUILTIN float lgamma(float x) {
    int sign;
    return lgamma_r(x, &sign);
}
