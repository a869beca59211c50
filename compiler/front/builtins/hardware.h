// The functions of hardware.cl that have one text for floats and doubles. The type is `real`.

#define UNARY(name)            \
    real OPERATOR(name)(real); \
    BUILTIN real name(real x) { return OPERATOR(name)(x); }

UNARY(exp2) UNARY(exp10) UNARY(log) UNARY(log2) UNARY(log10) UNARY(rsqrt) UNARY(cbrt) UNARY(tanh) UNARY(erf)

real OPERATOR(exp)(real, bool is_halved), OPERATOR(sin)(real, bool is_cosine), OPERATOR(pow)(real, real);
real OPERATOR(erfc)(real), OPERATOR(expm1)(real), OPERATOR(log1p)(real), OPERATOR(sinh)(real), OPERATOR(asinh)(real);
real OPERATOR(asin)(real), OPERATOR(atan)(real), OPERATOR(sinpi)(real);

BUILTIN real exp(real x) { return OPERATOR(exp)(x, false); }
BUILTIN real expm1(real x) { return fabs(x) < 1 ? OPERATOR(expm1)(x) : exp(x) - 1; }
BUILTIN real log1p(real x) { return x > -0.5f && x < 1 ? OPERATOR(log1p)(x) : log(1 + x); }
BUILTIN real erfc(real x) { return x < 0 ? 2 - OPERATOR(erfc)(x) : OPERATOR(erfc)(x); }

BUILTIN real pow(real x, real y) { return OPERATOR(pow)(x, y); }

BUILTIN real powr(real x, real y) {
    bool has_no_limit = ((x == 0 || x == INFINITY) && y == 0) || (x == 1 && fabs(y) == INFINITY);
    return !(x >= 0) || y != y || has_no_limit ? NAN : pow(fabs(x), y);
}

// 1 plus a correction, which means nothing unless it is small.
HELPER real near_one(real correction) { return fabs(correction) < 0.5f ? 1 + correction : 1; }

BUILTIN real rootn(real x, int n) {
    real inverse = 1 / (real)n, lost = fma(-inverse, (real)n, (real)1) * inverse;
    real result = pow(fabs(x), inverse) * near_one(lost * log(fabs(x)));
    return n & 1 ? copysign(result, x) : n == 0 || x < 0 ? NAN : result;
}

BUILTIN real cosh(real x) { return OPERATOR(exp)(x, true) + OPERATOR(exp)(-x, true); }
BUILTIN real sinh(real x) { return fabs(x) < 1 ? OPERATOR(sinh)(x) : OPERATOR(exp)(x, true) - OPERATOR(exp)(-x, true); }

// From 2^28 on, the square root is x.
BUILTIN real asinh(real x) {
    bool is_large = fabs(x) > 0x1p28f;
    real far = log(is_large ? fabs(x) : fabs(x) + sqrt(x * x + 1)) + (is_large ? (real)M_LN2 : 0);
    return fabs(x) < 1 ? OPERATOR(asinh)(x) : copysign(far, x);
}

BUILTIN real acosh(real x) {
    bool is_large = x > 0x1p28f;
    real t = x - 1, result = log1p(is_large ? t : t + sqrt(t * t + 2 * t)) + (is_large ? (real)M_LN2 : 0);
    return x < 1 ? NAN : result;
}

BUILTIN real atanh(real x) { return copysign(log1p(2 * fabs(x) / (1 - fabs(x))) / 2, x); }

BUILTIN real sin(real x) { return OPERATOR(sin)(x, false); }
BUILTIN real cos(real x) { return OPERATOR(sin)(x, true); }
BUILTIN real tan(real x) { return sin(x) / cos(x); }

BUILTIN real sincos(real x, private real *cosine) {
    *cosine = cos(x);
    return sin(x);
}

// sin(pi (whole + rest)), or `zero` where that is 0.
HELPER real after_half_turns(real whole, real rest, real zero) {
    real sine = OPERATOR(sinpi)(rest);
    return rest == 0 ? zero : rint(whole / 2) == whole / 2 ? sine : -sine;
}

BUILTIN real sinpi(real x) { return after_half_turns(rint(x), x - rint(x), copysign((real)0, x)); }
BUILTIN real cospi(real x) { return after_half_turns(rint(x), 0.5f - fabs(x - rint(x)), 0); }
BUILTIN real tanpi(real x) { return sinpi(x) / cospi(x); }

// These give angles in units of which a half turn has `half_turn`.
HELPER real in_units(real radians, real half_turn) { return half_turn == 1 ? radians * (real)M_1_PI : radians; }

// Of |x| up to a half. Beyond that it is of sqrt((1 - |x|) / 2), which is half of acos(|x|).
HELPER real reduced_asin(real x, real half_turn) {
    return in_units(OPERATOR(asin)(fabs(x) <= 0.5f ? fabs(x) : sqrt((1 - fabs(x)) / 2)), half_turn);
}

HELPER real arc_sine(real x, real half_turn) {
    real angle = reduced_asin(x, half_turn);
    return copysign(fabs(x) <= 0.5f ? angle : half_turn / 2 - 2 * angle, x);
}

HELPER real arc_cosine(real x, real half_turn) {
    real angle = copysign(reduced_asin(x, half_turn), x);
    return fabs(x) <= 0.5f ? half_turn / 2 - angle : 2 * angle + (x < 0 ? half_turn : 0);
}

HELPER real arc_tangent(real y, real x, real half_turn) {
    bool is_steep = fabs(y) > fabs(x);
    real slope = (is_steep ? fabs(x) : fabs(y)) / (is_steep ? fabs(y) : fabs(x));
    real angle = in_units(OPERATOR(atan)(fabs(y) == fabs(x) ? y != 0 : slope), half_turn);
    bool is_behind = copysign((real)1, x) < 0;
    real from = is_steep ? half_turn / 2 : is_behind ? half_turn : 0;
    return copysign(from + (is_steep == is_behind ? angle : -angle), y);
}

BUILTIN real asin(real x) { return arc_sine(x, (real)M_PI); }
BUILTIN real asinpi(real x) { return arc_sine(x, 1); }
BUILTIN real acos(real x) { return arc_cosine(x, (real)M_PI); }
BUILTIN real acospi(real x) { return arc_cosine(x, 1); }
BUILTIN real atan(real x) { return arc_tangent(x, (real)1, (real)M_PI); }
BUILTIN real atanpi(real x) { return arc_tangent(x, (real)1, 1); }
BUILTIN real atan2(real y, real x) { return arc_tangent(y, x, (real)M_PI); }
BUILTIN real atan2pi(real y, real x) { return arc_tangent(y, x, 1); }
