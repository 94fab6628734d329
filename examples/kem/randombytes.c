/* Reads a hardware generator, which the emulator does not have. */
#include "kem.h"

#define RNG_STATUS (*(volatile uint32_t *)0x50060804)
#define RNG_DATA (*(volatile uint32_t *)0x50060808)

void randombytes(uint8_t *out, size_t size) {
    while (size--) {
        while (!(RNG_STATUS & 1)) {}
        *out++ = RNG_DATA;
    }
}
