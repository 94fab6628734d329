/* The build defines the four bounds from the chip's file. */
MEMORY
{
    flash (rx) : ORIGIN = __flash_start, LENGTH = __flash_size
    ram (rw)   : ORIGIN = __ram_start, LENGTH = __ram_size
}

SECTIONS
{
    .text : { *(.text*) *(.rodata*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash
    .data : ALIGN(4) { *(.data*) } > ram AT > flash
    .bss : ALIGN(4) { *(.bss*) *(COMMON) } > ram
}
