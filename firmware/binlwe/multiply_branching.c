/* The unprotected multiplication: a row is added only if its bit is set, so its time shows them. */
#include "multiply.h"

#include <string.h>

void poly_multiply(uint8_t product[DEGREE], const uint8_t p[DEGREE], const uint8_t bits[PACKED]) {
    memset(product, 0, DEGREE);
    for (unsigned j = 0; j < DEGREE; j++) {
        if (packed_bit(bits, j)) {
            /* p * x^j: what passes x^255 comes back in with the other sign. */
            const uint8_t *term = p;
            for (unsigned k = j; k < DEGREE; k++) product[k] += *term++;
            for (unsigned k = 0; k < j; k++) product[k] -= *term++;
        }
    }
}
