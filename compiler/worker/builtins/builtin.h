// What every file of the library shares. Only scalar functions are written here: the front end
// makes the forms for vectors and for other address spaces.

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline, unused))
