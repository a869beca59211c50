// Functions that are a few operations on a float's bits.
#include "builtin.h"

BUILTIN float native_divide(float x, float y) { return x / y; }
BUILTIN float native_recip(float x) { return 1 / x; }
