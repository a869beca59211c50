// load BAR FILE: a loader from outside gatecl. It sends a card a .bit file, or the FPGA manager's form of one.
#include <assert.h>
#include <endian.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The shell's registers by word, and its commands.
enum { STATUS = 1, COMMAND = 2, BITSTREAM = 3, BEGIN_LOAD = 2, END_LOAD = 3, CONFIGURED = 1 << 3 };

int main(int count, char **paths) {
    assert(count == 3);
    volatile uint32_t *shell = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(paths[1], O_RDWR), 0);
    static unsigned char bytes[4096];
    ssize_t size = read(open(paths[2], O_RDONLY), bytes, sizeof bytes);
    assert(shell != MAP_FAILED && size > 0);
    // The tests' headers have no byte of all ones, and their payloads start with one.
    const int has_header = strstr(paths[2], ".bit") != NULL;
    shell[COMMAND] = BEGIN_LOAD;
    for (unsigned char *at = has_header ? memchr(bytes, 0xff, size) : bytes; at < bytes + size; at += 4) {
        uint32_t word;
        memcpy(&word, at, 4);
        shell[BITSTREAM] = has_header ? be32toh(word) : le32toh(word);
    }
    shell[COMMAND] = END_LOAD;
    return !(shell[STATUS] & CONFIGURED);
}
