// Work-item functions that follow from the others, and copies by a whole work-group.
#include "builtin.h"

BUILTIN size_t get_enqueued_local_size(uint dimension) { return get_local_size(dimension); }

BUILTIN size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

HELPER size_t from_offset(uint dimension) { return get_global_id(dimension) - get_global_offset(dimension); }

BUILTIN size_t get_global_linear_id(void) {
    return (from_offset(2) * get_global_size(1) + from_offset(1)) * get_global_size(0) + from_offset(0);
}

#define MOVE_AS(type, TO, FROM) \
    case sizeof(type): ((TO type *)to)[to_index] = ((const FROM type *)from)[from_index]; break;

// The work-items take the elements in turn. `wait_group_events` is a barrier.
#define COPY(TO, FROM, TO_STRIDE, FROM_STRIDE)                                                          \
    void __gatecl_copy_to_##TO(TO void *to, const FROM void *from, size_t count, size_t stride, size_t size) { \
        size_t items = get_local_size(0) * get_local_size(1) * get_local_size(2);                       \
        for (size_t i = get_local_linear_id(); i < count; i += items) {                                 \
            size_t to_index = i * TO_STRIDE, from_index = i * FROM_STRIDE;                              \
            switch (size) {                                                                             \
                MOVE_AS(uchar, TO, FROM) MOVE_AS(ushort, TO, FROM) MOVE_AS(uint, TO, FROM)              \
                MOVE_AS(uint2, TO, FROM) MOVE_AS(uint4, TO, FROM) MOVE_AS(uint8, TO, FROM)              \
                MOVE_AS(uint16, TO, FROM) MOVE_AS(ulong16, TO, FROM)                                    \
            }                                                                                           \
        }                                                                                               \
    }

COPY(local, global, 1, stride)
COPY(global, local, stride, 1)
