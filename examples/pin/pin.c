/* A PIN check with no countermeasure. */
#include <stdbool.h>
#include <stdint.h>

struct {
    uint8_t pin[4];
    uint8_t tries_left;
} card = {{1, 2, 3, 4}, 3};

bool verify_pin(const uint8_t *entered, unsigned length) {
    if (card.tries_left == 0 || length != sizeof card.pin) return false;
    card.tries_left--;
    uint8_t difference = 0;
    for (unsigned i = 0; i < length; i++) difference |= entered[i] ^ card.pin[i];
    if (difference) return false;
    card.tries_left = 3;
    return true;
}
