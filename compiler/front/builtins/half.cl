// Conversions to and from the bits of a `half`, in integer code.
#include "builtin.h"

enum { TO_NEAREST, TO_ZERO, UPWARDS, DOWNWARDS };

float __gatecl_half_to_float(ushort bits) {
    uint magnitude = bits & 0x7fff, shift = __builtin_clz(magnitude | 1) - 21;
    uint result = magnitude >= 0x7c00 ? magnitude << 13 | 0x7f800000
                  : magnitude >= 0x400 ? (magnitude << 13) + (112 << 23)
                  : magnitude          ? (magnitude << shift << 13) + ((112 - shift) << 23)
                                       : 0;
    return as_float(result | (uint)(bits & 0x8000) << 16);
}

ushort __gatecl_float_to_half(float value, int rounding) {
    uint magnitude = as_uint(value) & 0x7fffffff, sign = as_uint(value) >> 31;
    int exponent = (int)(magnitude >> 23) - 112;
    bool away = rounding == (sign ? DOWNWARDS : UPWARDS);
    // A subnormal result drops more bits; past 25 only their being there matters.
    uint dropped = exponent >= 1 ? 13 : exponent < -11 ? 25 : 14 - exponent;
    uint exact = exponent >= 1 ? magnitude - (112 << 23) : (magnitude & 0x7fffff) | (magnitude ? 0x800000 : 0);
    uint all = (1u << dropped) - 1;
    uint result = (exact + (rounding == TO_NEAREST ? all / 2 + (exact >> dropped & 1) : away ? all : 0)) >> dropped;
    if (exponent >= 31)
        result = magnitude > 0x7f800000 ? 0x7e00 : magnitude == 0x7f800000 || rounding == TO_NEAREST || away ? 0x7c00 : 0x7bff;
    return result | sign << 15;
}

// Rounding to an odd float first leaves the second rounding exact.
ushort __gatecl_double_to_half(double value, int rounding) {
    ulong magnitude = as_ulong(value) & 0x7fffffffffffffff;
    int exponent = (int)(magnitude >> 52) - 896;
    uint odd = exponent == 1151  ? 0x7f800000 | (magnitude << 12 != 0)
               : exponent >= 255 ? 0x7f7fffff
               : exponent <= 0   ? magnitude != 0
                                 : exponent << 23 | (uint)(magnitude >> 29 & 0x7fffff) | (magnitude << 35 != 0);
    return __gatecl_float_to_half(as_float(odd | (uint)(as_ulong(value) >> 63) << 31), rounding);
}
