// Starts the DRAM with LiteX's own code, as its BIOS would, and then stops. There is no console.
#include <liblitedram/sdram.h>

int printf(const char *format, ...) { return 0; }
int puts(const char *text) { return 0; }
int putchar(int letter) { return letter; }

__attribute__((used)) void start(void) {
    extern int data_start[], data_end[], data_in_rom[], zeros_end[];
    for (volatile int *at = data_start; at < zeros_end; at++)
        *at = at < data_end ? data_in_rom[at - data_start] : 0;
    sdram_init();
    for (;;) {}
}

__asm__(".section .reset, \"ax\"\n la sp, stack_top\n j start\n.text");
