// A saturated conversion gives 0 for a NaN. libclc leaves that to the processor's own conversion.
#include "builtin.h"

// `length` is that of the function's name, and `letter` stands for its parameter, as in the symbol.
#define FROM(source, letter, target, name, length)                               \
    target libclc_##name##_##source(source x) OVERRIDDEN("_Z" #length #name #letter); \
    BUILTIN target name(source x) { return libclc_##name##_##source(x != x ? 0 : x); }

#define ROUNDED(target, name, length) FROM(float, f, target, name, length) FROM(double, d, target, name, length)

#define TO(target, length, with_rounding)                       \
    ROUNDED(target, convert_##target##_sat, length)             \
    ROUNDED(target, convert_##target##_sat_rte, with_rounding)  \
    ROUNDED(target, convert_##target##_sat_rtz, with_rounding)  \
    ROUNDED(target, convert_##target##_sat_rtp, with_rounding)  \
    ROUNDED(target, convert_##target##_sat_rtn, with_rounding)

TO(char, 16, 20)
TO(uchar, 17, 21)
TO(short, 17, 21)
TO(ushort, 18, 22)
TO(int, 15, 19)
TO(uint, 16, 20)
TO(long, 16, 20)
TO(ulong, 17, 21)
