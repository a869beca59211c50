// Stands in for XRT's library, with the card behind the socket $STAND_IN_CARD, and says on standard error where buffers go.
// It is compiled against XRT's own headers, and does what XRT's source does:
// an xclbin of the card's present identity is not loaded again, no other is while anything is open, a buffer's bytes
// cross only when it is synchronised, and only an exclusive compute unit lends its registers, within its range.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <xclbin.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

enum { PAGE = 4096, UNIT_BYTES = 0x10000 };

struct buffer {
    uint64_t address, size;
    unsigned char *shadow;
    struct buffer *next;
};

static FILE *answers, *questions;
static struct axlf *loaded;
static struct buffer *buffers;
static int open_units;

static char *ask(const char *format, ...) {
    static char *line;
    static size_t room;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(questions, format, arguments);
    fputc('\n', questions), fflush(questions);
    if (getline(&line, &room, answers) < 0)
        abort();
    return line;
}

static char *hex(const unsigned char *bytes, size_t size) {
    static char *text;
    text = realloc(text, 2 * size + 1);
    for (size_t at = 0; at < 2 * size; at++)
        text[at] = "0123456789abcdef"[bytes[at / 2] >> (at % 2 ? 0 : 4) & 15];
    text[2 * size] = 0;
    return text;
}

static void *section(enum axlf_section_kind kind) {
    for (struct axlf_section_header *it = loaded->m_sections; it < loaded->m_sections + loaded->m_header.m_numSections; it++)
        if (it->m_sectionKind == kind)
            return (char *)loaded + it->m_sectionOffset;
    return kind == ASK_GROUP_TOPOLOGY ? section(MEM_TOPOLOGY) : NULL;
}

xrtDeviceHandle xrtDeviceOpen(unsigned index) {
    struct sockaddr_un address = {AF_UNIX};
    strncpy(address.sun_path, getenv("STAND_IN_CARD"), sizeof address.sun_path - 1);
    int card = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (index != 0 || connect(card, (struct sockaddr *)&address, sizeof address))
        return NULL;
    questions = fdopen(dup(card), "w");
    return answers = fdopen(card, "r");
}

xrtDeviceHandle xrtDeviceOpenByBDF(const char *slot) { return NULL; }

int xrtDeviceClose(xrtDeviceHandle device) { return fclose(questions) | fclose(answers); }

int xrtDeviceLoadXclbin(xrtDeviceHandle device, const struct axlf *xclbin) {
    char uuid[33];
    strcpy(uuid, hex(xclbin->m_header.uuid, 16));
    if (strncmp(ask("uuid"), uuid, 32)) {
        if (open_units || buffers)
            return -EBUSY;
        ask("load %s %s", uuid, xclbin->m_header.m_platformVBNV);
    }
    loaded = memcpy(realloc(loaded, xclbin->m_header.m_length), xclbin, xclbin->m_header.m_length);
    return 0;
}

xrtKernelHandle xrtPLKernelOpenExclusive(xrtDeviceHandle device, const xuid_t uuid, const char *name) {
    char kernel[64], instance[64], both[130];
    if (memcmp(uuid, loaded->m_header.uuid, 16) || sscanf(name, "%63[^:]:{%63[^}]}", kernel, instance) != 2)
        return NULL;
    sprintf(both, "%s:%s", kernel, instance);
    struct ip_layout *layout = section(IP_LAYOUT);
    for (struct ip_data *it = layout->m_ip_data; it < layout->m_ip_data + layout->m_count; it++)
        if (!strcmp((char *)it->m_name, both))
            return open_units++, it;
    return NULL;
}

int xrtKernelClose(xrtKernelHandle unit) { return open_units--, 0; }

static uint64_t base_of(xrtKernelHandle unit) {
    return ((struct ip_data *)unit)->m_base_address - ((struct ip_layout *)section(IP_LAYOUT))->m_ip_data[0].m_base_address;
}

int xrtKernelReadRegister(xrtKernelHandle unit, uint32_t offset, uint32_t *value) {
    return offset >= UNIT_BYTES ? -1 : (*value = strtoul(ask("read %lx", base_of(unit) + offset), NULL, 16), 0);
}

int xrtKernelWriteRegister(xrtKernelHandle unit, uint32_t offset, uint32_t value) {
    return offset >= UNIT_BYTES ? -1 : (ask("write %lx %x", base_of(unit) + offset, value), 0);
}

xrtBufferHandle xrtBOAlloc(xrtDeviceHandle device, size_t size, xrtBufferFlags flags, xrtMemoryGroup group) {
    struct mem_topology *topology = section(ASK_GROUP_TOPOLOGY);
    struct mem_data *memory = topology->m_mem_data + group;
    if ((int)group >= topology->m_count || !memory->m_used)
        return NULL;
    uint64_t address = memory->m_base_address, padded = (size + PAGE - 1) / PAGE * PAGE;
    struct buffer **place = &buffers;
    for (; *place && (*place)->address < address + padded; place = &(*place)->next)
        if ((*place)->address + (*place)->size > address)
            address = (*place)->address + (*place)->size;
    if (address + padded > memory->m_base_address + 1024 * memory->m_size)
        return NULL;
    struct buffer *buffer = malloc(sizeof *buffer);
    *buffer = (struct buffer){address, padded, memset(malloc(padded), 0xa5, padded), *place};
    fprintf(stderr, "buffer in %s\n", memory->m_tag);
    return *place = buffer;
}

int xrtBOFree(xrtBufferHandle handle) {
    struct buffer **place = &buffers, *buffer = handle;
    while (*place != buffer)
        place = &(*place)->next;
    *place = buffer->next;
    free(buffer->shadow), free(buffer);
    return 0;
}

uint64_t xrtBOAddress(xrtBufferHandle handle) { return ((struct buffer *)handle)->address; }

int xrtBORead(xrtBufferHandle handle, void *to, size_t size, size_t offset) {
    return memcpy(to, ((struct buffer *)handle)->shadow + offset, size), 0;
}

int xrtBOWrite(xrtBufferHandle handle, const void *from, size_t size, size_t offset) {
    return memcpy(((struct buffer *)handle)->shadow + offset, from, size), 0;
}

int xrtBOSync(xrtBufferHandle handle, enum xclBOSyncDirection direction, size_t size, size_t offset) {
    struct buffer *buffer = handle;
    if (offset + size > buffer->size)
        return -EINVAL;
    if (direction == XCL_BO_SYNC_BO_TO_DEVICE)
        return ask("store %lx %s", buffer->address + offset, hex(buffer->shadow + offset, size)), 0;
    char *text = ask("fetch %lx %zx", buffer->address + offset, size);
    for (size_t at = 0; at < size; at++)
        buffer->shadow[offset + at] = strtoul((char[]){text[2 * at], text[2 * at + 1], 0}, NULL, 16);
    return 0;
}
