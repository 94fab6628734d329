#ifndef MULTIPLY_H
#define MULTIPLY_H

#include "poly.h"

/* product = p * bits. Needs `product` apart from both. Its timing is that of the file linked. */
void poly_multiply(uint8_t product[DEGREE], const uint8_t p[DEGREE], const uint8_t bits[PACKED]);

#endif
