MEMORY
{
    flash (rx) : ORIGIN = 0x08000000, LENGTH = 256K
    ram (rw)   : ORIGIN = 0x20000000, LENGTH = 40K
}

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .bss : ALIGN(4) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > ram
    .data : { *(.data*) } > ram AT > flash
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
