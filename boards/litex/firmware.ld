INCLUDE generated/regions.ld

SECTIONS {
    .text : { KEEP(*(.reset)) *(.text* .rodata* .srodata*) . = ALIGN(4); } > rom
    .data : { data_start = .; *(.data* .sdata*) . = ALIGN(4); data_end = .; } > sram AT > rom
    .bss : { *(.bss* .sbss* COMMON) . = ALIGN(4); zeros_end = .; } > sram
    /DISCARD/ : { *(.eh_frame* .comment) }
}

data_in_rom = LOADADDR(.data);
stack_top = ORIGIN(sram) + LENGTH(sram);
