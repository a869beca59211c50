/* Drives the two designs of soc.cl on bare metal. The addresses are those of soc.py. */
#include "receiver.h"
#include "sender.h"

#define SENDER ((void *)0x80000000)
#define RECEIVER ((void *)0x80010000)
#define CONSOLE (*(volatile uint32_t *)0x80020000)
#define VALUES 0x90000000
#define SUMS 0x90001000

enum { ITEMS = 64, BIAS = -7 };

static void say(const char *text) {
    while (*text) CONSOLE = *text++;
    CONSOLE = '\n';
}

static int sums_are_right(void) {
    int right = 1;
    for (int packet = 0; packet < ITEMS / 8; packet++) {
        int sum = 0;
        for (int i = 8 * packet; i < 8 * packet + 8; i++) sum += i * i + BIAS;
        right &= ((volatile int *)SUMS)[packet] == sum;
    }
    return right;
}

__attribute__((used)) static void run(void) {
    const gatecl_kernel *square = &sender_square_kernel, *collect = &receiver_collect_kernel;
    gatecl_buffer values = {VALUES, 4 * ITEMS}, sums = {SUMS, ITEMS / 2}, odd = {VALUES + 4, 4};
    gatecl_ip sender, receiver;
    say(gatecl_explain(square, sender_init(&sender, RECEIVER)));
    int status = sender_init(&sender, SENDER) | receiver_init(&receiver, RECEIVER);
    say(gatecl_explain(square, sender_square_run(&sender, gatecl_items(1), odd, 0)));
    say(gatecl_explain(square, sender_square_run(&sender, gatecl_items(0), values, 0)));

    status |= receiver_collect_start(&receiver, gatecl_items(1), sums, ITEMS);
    say(gatecl_explain(collect, receiver_collect_start(&receiver, gatecl_items(1), sums, ITEMS)));
    status |= sender_square_run(&sender, gatecl_items(ITEMS), values, BIAS);
    status |= sender_send_run(&sender, gatecl_items(1), values, ITEMS);
    status |= gatecl_wait(&receiver, collect);
    say(!status && sums_are_right() && gatecl_cycles(&sender, square) > ITEMS ? "all sums are right" : "wrong");

    say(gatecl_explain(square, sender_square_run(&sender, gatecl_items(ITEMS + 1), values, 0)));
    receiver_collect_start(&receiver, gatecl_items(1), sums, 1);
    gatecl_stop(&receiver, collect);
    say(gatecl_explain(collect, gatecl_wait(&receiver, collect)));
    for (;;) CONSOLE = 0;
}

/* GCC copies structs with it, even when freestanding. */
void *memcpy(void *to, const void *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at++) ((volatile char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *memset(void *to, int byte, size_t bytes) {
    for (size_t at = 0; at < bytes; at++) ((volatile char *)to)[at] = byte;
    return to;
}

__asm__(".section .text.startup\n.globl reset\nreset: li sp, 0x10002000\nj run\n.text");
