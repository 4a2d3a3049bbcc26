/* As much as the smaller of the two emulated boards has. */
MEMORY {
    flash (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}
SECTIONS {
    .text : { KEEP(*(.boot)) *(.text .text.* .rodata .rodata.*) } > flash
    .data : ALIGN(4) { data_start = .; *(.data .data.*) data_end = .; } > ram AT > flash
    .bss : { *(.bss .bss.* COMMON) free_ram = .; } > ram
    /DISCARD/ : { *(.ARM.exidx*) }
    data_image = LOADADDR(.data);
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
