/* What all designs share. It is C99 and C++, for a little-endian processor, and needs no library but for UIO. */
#ifndef GATECL_DRIVER_1
#define GATECL_DRIVER_1

#include <stddef.h>
#include <stdint.h>

#if defined(__linux__) && __STDC_HOSTED__
#define GATECL_UIO
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

/* What the functions return. A status above 0 is a kernel's fault. gatecl_explain has a sentence for each. */
enum {
    GATECL_OK = 0,
    GATECL_NO_DEVICE = -1,
    GATECL_WRONG_DESIGN = -2,
    GATECL_BUSY = -3,
    GATECL_BAD_RANGE = -4,
    GATECL_BAD_ARGUMENT = -5,
    GATECL_AUTORUN_FAULT = -6
};

/* Its address on the design's memory bus. {0, 0} is NULL. The caller keeps the processor's caches in step. */
typedef struct {
    uint64_t address;
    uint32_t bytes;
} gatecl_buffer;

/* A `group` of zeros leaves the choice to the driver. */
typedef struct {
    uint32_t dimensions, size[3], group[3], offset[3];
} gatecl_range;

static inline gatecl_range gatecl_items(uint32_t count) {
    gatecl_range range = {1, {count, 1, 1}, {0, 0, 0}, {0, 0, 0}};
    return range;
}

/* Registers count from `base`, and 0 means that there is none. */
typedef struct {
    uint32_t base;
    /* For each dimension: the global size, the local size, the number of groups, and the offset. */
    uint32_t range[3][4];
    uint32_t work_dim, fault, stop, cycles, contended;
    uint32_t required_group[3], largest_group, row;
    int is_chained;
    const char *const *faults;
} gatecl_kernel;

typedef struct {
    volatile uint32_t *registers;
    const gatecl_kernel *const *autorun;
    /* -1 on bare metal. */
    int uio;
    size_t mapped;
} gatecl_ip;

typedef struct {
    gatecl_buffer buffer;
    uint32_t offset, size_offset, overlap_offset, least_bytes;
} gatecl_binding;

enum { GATECL_CONTROL = 0x0, GATECL_GLOBAL_ENABLE = 0x4, GATECL_ENABLE = 0x8, GATECL_PENDING = 0xc };
enum { GATECL_START = 1, GATECL_DONE = 2, GATECL_IDLE = 4, GATECL_CONTINUE = 16 };

static inline uint32_t gatecl_read(const gatecl_ip *ip, const gatecl_kernel *kernel, uint32_t offset) {
    return ip->registers[(kernel->base + offset) / 4];
}

static inline void gatecl_write(const gatecl_ip *ip, const gatecl_kernel *kernel, uint32_t offset, uint32_t value) {
    ip->registers[(kernel->base + offset) / 4] = value;
}

static inline void gatecl_set(const gatecl_ip *ip, const gatecl_kernel *kernel, uint32_t offset, uint32_t value) {
    if (offset) gatecl_write(ip, kernel, offset, value);
}

static inline int gatecl_init(gatecl_ip *ip, volatile void *registers, const gatecl_kernel *const *autorun,
                              uint32_t hash_offset, uint32_t hash) {
    ip->registers = (volatile uint32_t *)registers;
    ip->autorun = autorun;
    ip->uio = -1;
    ip->mapped = 0;
    return hash_offset && ip->registers[hash_offset / 4] != hash ? GATECL_WRONG_DESIGN : GATECL_OK;
}

#ifdef GATECL_UIO
static inline void gatecl_close(gatecl_ip *ip) {
    munmap((void *)(uintptr_t)ip->registers, ip->mapped);
    close(ip->uio);
}

static inline int gatecl_open(gatecl_ip *ip, const char *device, int map, size_t bytes,
                              const gatecl_kernel *const *autorun, uint32_t hash_offset, uint32_t hash) {
    int uio = open(device, O_RDWR | O_SYNC);
    if (uio < 0) return GATECL_NO_DEVICE;
    void *registers = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, uio, map * sysconf(_SC_PAGESIZE));
    if (registers == MAP_FAILED) {
        close(uio);
        return GATECL_NO_DEVICE;
    }
    int status = gatecl_init(ip, registers, autorun, hash_offset, hash);
    ip->uio = uio;
    ip->mapped = bytes;
    if (status) gatecl_close(ip);
    return status;
}
#endif

static inline void gatecl_set_value(const gatecl_ip *ip, const gatecl_kernel *kernel, uint32_t offset,
                                    const void *value, uint32_t bytes) {
    for (uint32_t start = 0; start < bytes; start += 4) {
        uint32_t word = 0;
        for (uint32_t at = start; at < start + 4 && at < bytes; at++)
            word |= (uint32_t)((const unsigned char *)value)[at] << 8 * (at - start);
        gatecl_write(ip, kernel, offset + start, word);
    }
}

/* Gives whether they are all aligned, and large enough. */
static inline int gatecl_set_buffers(const gatecl_ip *ip, const gatecl_kernel *kernel, const gatecl_binding *all,
                                     size_t count, uint32_t alignment) {
    for (const gatecl_binding *own = all; own < all + count; own++) {
        uint64_t start = own->buffer.address, end = start + own->buffer.bytes;
        uint32_t overlaps = 0;
        if ((start & (alignment - 1)) || own->buffer.bytes < own->least_bytes) return 0;
        for (const gatecl_binding *other = all; other < all + count; other++)
            overlaps |= other != own && other->buffer.address < end && start < other->buffer.address + other->buffer.bytes;
        gatecl_write(ip, kernel, own->offset, (uint32_t)start);
        gatecl_write(ip, kernel, own->offset + 4, (uint32_t)(start >> 32));
        gatecl_set(ip, kernel, own->size_offset, own->buffer.bytes);
        gatecl_set(ip, kernel, own->overlap_offset, overlaps);
    }
    return 1;
}

/* Gives whether the kernel can run on it. */
static inline int gatecl_set_range(const gatecl_ip *ip, const gatecl_kernel *kernel, gatecl_range range) {
    uint32_t room = kernel->largest_group, usual = room < 256 ? room : 256;
    if (range.dimensions < 1 || range.dimensions > 3) return 0;
    for (uint32_t at = 0; at < 3; at++) {
        const uint32_t *registers = kernel->range[at], required = kernel->required_group[at];
        const int is_used = at < range.dimensions;
        const uint32_t size = is_used ? range.size[at] : 1, offset = is_used ? range.offset[at] : 0;
        uint32_t group = !is_used ? 1 : range.group[0] ? range.group[at] : required;
        if (!group && !range.group[0]) {
            /* Lanes may lie in several rows, which a group of one long row would leave idle. */
            const uint32_t row = at == 0 && range.dimensions > 1 ? kernel->row : 0;
            group = row && row <= usual && size % row == 0 && range.size[1] >= usual / row ? row : usual;
            while (size % group) group--;
            usual /= group;
        }
        if (!size || !group || group > room || size % group || (required && group != required)) return 0;
        if (offset > UINT32_MAX - size || (offset && !registers[3]) || (size > 1 && !registers[0] && !registers[2])) return 0;
        room /= group;
        gatecl_set(ip, kernel, registers[0], size);
        gatecl_set(ip, kernel, registers[1], group);
        gatecl_set(ip, kernel, registers[2], size / group);
        gatecl_set(ip, kernel, registers[3], offset);
    }
    gatecl_set(ip, kernel, kernel->work_dim, range.dimensions);
    return 1;
}

static inline int gatecl_start(const gatecl_ip *ip, const gatecl_kernel *kernel) {
    /* Another kernel may use the same buffers. */
    gatecl_set(ip, kernel, kernel->contended, 1);
    gatecl_write(ip, kernel, GATECL_GLOBAL_ENABLE, 1);
    gatecl_write(ip, kernel, GATECL_ENABLE, 1);
    __sync_synchronize();
    gatecl_write(ip, kernel, GATECL_CONTROL, GATECL_START);
    return GATECL_OK;
}

/* Then gatecl_wait returns at once. */
static inline int gatecl_is_done(const gatecl_ip *ip, const gatecl_kernel *kernel) {
    uint32_t control = gatecl_read(ip, kernel, GATECL_CONTROL);
    return (control & GATECL_DONE) || (control & (GATECL_START | GATECL_IDLE)) == GATECL_IDLE;
}

/* Ends a launch early. gatecl_wait then gives a fault. */
static inline void gatecl_stop(const gatecl_ip *ip, const gatecl_kernel *kernel) {
    gatecl_set(ip, kernel, kernel->stop, 1);
}

static inline int gatecl_fault(const gatecl_ip *ip, const gatecl_kernel *kernel) {
    return kernel->fault ? (int)gatecl_read(ip, kernel, kernel->fault) : 0;
}

/* An autorun kernel that has stopped at a fault, until the design is reset; or NULL. */
static inline const gatecl_kernel *gatecl_failed_autorun(const gatecl_ip *ip) {
    const gatecl_kernel *const *kernel = ip->autorun;
    while (*kernel && !gatecl_fault(ip, *kernel)) kernel++;
    return *kernel;
}

static inline void gatecl_doze(const gatecl_ip *ip) {
#ifdef GATECL_UIO
    /* Some of UIO's drivers cannot unmask, and an interrupt may be lost, so the wait is short. */
    struct pollfd request = {ip->uio, POLLIN, 0};
    uint32_t count = 1;
    if (ip->uio < 0) return;
    ssize_t moved = write(ip->uio, &count, sizeof count);
    if (poll(&request, 1, 2) > 0) moved = read(ip->uio, &count, sizeof count);
    (void)moved;
#endif
    (void)ip;
}

/* Gives 0, or the launch's fault. */
static inline int gatecl_wait(const gatecl_ip *ip, const gatecl_kernel *kernel) {
    while (!gatecl_is_done(ip, kernel)) {
        if (gatecl_failed_autorun(ip)) return GATECL_AUTORUN_FAULT;
        gatecl_doze(ip);
    }
    __sync_synchronize();
    /* Some versions of Vitis clear the status when it is read, and others toggle it on a write. */
    gatecl_read(ip, kernel, GATECL_PENDING);
    gatecl_write(ip, kernel, GATECL_PENDING, gatecl_read(ip, kernel, GATECL_PENDING));
    if (kernel->is_chained) gatecl_write(ip, kernel, GATECL_CONTROL, GATECL_CONTINUE);
    return gatecl_fault(ip, kernel);
}

/* Of the last launch, once it has ended; 0 for a kernel that does not count them. */
static inline uint64_t gatecl_cycles(const gatecl_ip *ip, const gatecl_kernel *kernel) {
    if (!kernel->cycles) return 0;
    return (uint64_t)gatecl_read(ip, kernel, kernel->cycles + 4) << 32 | gatecl_read(ip, kernel, kernel->cycles);
}

static inline const char *gatecl_explain(const gatecl_kernel *kernel, int status) {
    switch (status) {
    case GATECL_OK: return "no error";
    case GATECL_NO_DEVICE: return "the UIO device cannot be opened or mapped";
    case GATECL_WRONG_DESIGN: return "the hash register is not this design's";
    case GATECL_BUSY: return "the kernel is still running";
    case GATECL_BAD_RANGE: return "the range is empty, or it or its groups do not suit the kernel";
    case GATECL_BAD_ARGUMENT: return "a buffer is misaligned or too small, or a local one too large";
    case GATECL_AUTORUN_FAULT: return "an autorun kernel has stopped at a fault";
    }
    for (const char *const *fault = kernel->faults; *fault; fault++)
        if (--status == 0) return *fault;
    return "an unknown fault";
}

#endif
