/* What `faultlab calibrate` runs. Each `time_` function has another mix of instructions, so that
 * their durations together give the cost of each kind. `chain` shows where a glitch has struck. */
#include <stdint.h>

#define TURNS 6000
#define TWICE(code) code; code
#define EIGHT_TIMES(code) TWICE(TWICE(TWICE(code)))

/* Hides a value from the compiler, which then keeps each operation on it. */
#define KEEP(value) __asm__ volatile("" : "+r"(value))
#define IDLE __asm__ volatile("nop")

#define TIMED(name, code)                               \
    void time_##name(void) {                            \
        volatile uint8_t *place = &cell;                \
        uint8_t value = 3;                              \
        KEEP(place);                                    \
        for (unsigned turn = 0; turn < TURNS; turn++) { \
            KEEP(value);                                \
            code;                                       \
        }                                               \
    }

uint8_t cell;
unsigned result[2];

__attribute__((noinline)) static void leaf(void) {
    IDLE;
}

TIMED(loop, IDLE)
TIMED(arithmetic, EIGHT_TIMES(value += 5; KEEP(value)))
TIMED(multiplications, EIGHT_TIMES(value *= value; KEEP(value)))
TIMED(loads, EIGHT_TIMES((void)*place))
TIMED(loads_apart, EIGHT_TIMES((void)*place; IDLE))
TIMED(stores, EIGHT_TIMES(*place = value))
TIMED(stores_apart, EIGHT_TIMES(*place = value; IDLE))
TIMED(copies, EIGHT_TIMES((void)*place; *place = value; IDLE))
TIMED(updates, EIGHT_TIMES(*place += value))
TIMED(calls, TWICE(leaf()))

/* No branch, and nearly every skip gives another result. */
void chain(void) {
    unsigned first = 0x3579, second = 0x1D2B;
    TWICE(TWICE(EIGHT_TIMES(KEEP(first); second += first; KEEP(second); first += second)));
    result[0] = first;
    result[1] = second;
}
