/* Runs a kernel through its extracted driver and UIO, on a card that has the design loaded. */
#include <stdio.h>

#include "steps.h"

enum { ITEMS = 1024, CONTROL = 0x10000 };

int main(void) {
    const gatecl_kernel *kernel = &steps_xor_kernel;
    gatecl_ip ip, card;
    puts(gatecl_explain(kernel, steps_open(&ip, "/dev/uio9", 0)));
    /* The card's first map starts with its shell's registers, and its second is the memory. */
    puts(gatecl_explain(kernel, steps_open(&ip, "/dev/uio0", 0)));
    if (gatecl_open(&card, "/dev/uio0", 0, 2 * CONTROL, NULL, 0, 0) || steps_init(&ip, card.registers + CONTROL / 4)) return 1;
    ip.uio = card.uio;
    if (gatecl_open(&card, "/dev/uio0", 1, 8 * ITEMS, NULL, 0, 0)) return 1;

    for (uint32_t at = 0; at < ITEMS; at++) card.registers[at] = at;
    gatecl_buffer in = {0, 4 * ITEMS}, out = {4 * ITEMS, 4 * ITEMS};
    puts(gatecl_explain(kernel, steps_xor_run(&ip, gatecl_items(ITEMS), in, out, 77)));
    for (uint32_t at = 0; at < ITEMS; at++)
        if (card.registers[ITEMS + at] != (at ^ 77)) return 2;
    gatecl_close(&card);
    return 0;
}
