// `pow` and `powr` with their edge cases, from a `power(x, y, y_low)` for x >= 0.
// With a constant exponent of 2, only the square is left.

#define POWERS(real)                                                               \
    BUILTIN real powr(real x, real y) { return power(x, y, 0); }                   \
                                                                                   \
    BUILTIN real pow(real x, real y) {                                             \
        bool is_whole = trunc(y) == y, is_odd = is_whole && trunc(y / 2) != y / 2; \
        real result = power(fabs(x), y, 0);                                        \
        result = y == 0 || x == 1 || (x == -1 && is_whole) ? 1 : result;           \
        result = is_odd ? copysign(result, x) : result;                            \
        result = !is_whole && x < 0 && x > -INFINITY ? NAN : result;               \
        return y == 2 ? x * x : result;                                            \
    }
