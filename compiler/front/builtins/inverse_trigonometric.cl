// The arc sine, cosine and tangent of floats, with no branch. The polynomials are minimax fits.
#include "builtin.h"

// Of |x| up to a half. Beyond that it is of sqrt((1 - |x|) / 2), which is half of acos(|x|).
HELPER float reduced_asin(float x) {
    bool is_near = fabs(x) <= 0.5f;
    float square = is_near ? x * x : 0.5f - 0.5f * fabs(x), root = sqrt(square), size = is_near ? fabs(x) : root;
    float series = ((0.042211797f * square + 0.024152093f) * square + 0.04547604f) * square + 0.07495252f;
    return (series * square + 0.16666754f) * (square * size) + size;
}

BUILTIN float asin(float x) {
    float angle = reduced_asin(x);
    return copysign(fabs(x) <= 0.5f ? angle : M_PI_2_F - 2 * angle, x);
}

BUILTIN float acos(float x) {
    float angle = copysign(reduced_asin(x), x);
    return fabs(x) <= 0.5f ? M_PI_2_F - angle : 2 * angle + (x < 0 ? M_PI_F : 0);
}

BUILTIN float atan(float x) {
    bool is_near = fabs(x) <= 1;
    float inverse = 1 / fabs(x), size = is_near ? fabs(x) : inverse, square = size * size;
    float series = ((0.0029203598f * square - 0.01636652f) * square + 0.043209426f) * square - 0.075519934f;
    series = (((series * square + 0.10665893f) * square - 0.14211024f) * square + 0.19993769f) * square - 0.33333153f;
    float angle = series * (square * size) + size;
    return copysign(is_near ? angle : M_PI_2_F - angle, x);
}
