/* From a reset to main(). The linker script gives the addresses. */
#include <stdint.h>

extern uint32_t __data_start[], __data_end[], __data_source[], __bss_start[], __bss_end[];
extern uint32_t __stack_top[];

int main(void);

/* After a fault the board stays mute, until the scope resets it. */
static void halt(void) {
    for (;;) {}
}

static void reset(void) {
    const uint32_t *source = __data_source;
    for (uint32_t *word = __data_start; word < __data_end; word++) *word = *source++;
    for (uint32_t *word = __bss_start; word < __bss_end; word++) *word = 0;
    main();
    halt();
}

/* The faults that are not enabled become hard faults, so the table can end there. */
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {__stack_top, reset, halt, halt};
