/* Makes a long run out of a shorter function. */
#include <stdint.h>

uint8_t total[32];

/* Calls `function` `count` times, and adds up its `output`, so that `total` depends on every call.
 * Needs size <= 32. */
void repeat(void (*function)(void), unsigned count, const uint8_t *output, unsigned size) {
    while (count--) {
        function();
        for (unsigned k = 0; k < size; k++) total[k] += output[k];
    }
}
