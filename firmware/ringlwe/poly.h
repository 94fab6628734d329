/* The ring Z_Q[x] / (x^DEGREE + 1). These are the steps at which a campaign can strike.
 *
 * A step reads any coefficients mod Q, and writes them below Q, unless it says otherwise. */
#ifndef POLY_H
#define POLY_H

#include <stdint.h>

#include "ringlwe_tables.h"

/* A word for each coefficient, or fewer where they are packed. */
typedef uint16_t Poly[POLY_WORDS];

/* For a core that loads whole vectors. */
#define ALIGNED __attribute__((aligned(__BIGGEST_ALIGNMENT__)))

/* Keeps a function whole and under its own name when its caller is in the same file. */
#define STEP __attribute__((noinline, noclone))

/* Gaussian noise, from the generator. */
void poly_sample(Poly p);

/* Slot k becomes p(psi^(2j + 1)), where j is k with its bits reversed, and psi is the least
 * number with psi^DEGREE = -1. */
void poly_ntt(Poly p);
void poly_inverse_ntt(Poly p);

/* p = x, word for word. */
void poly_copy(Poly p, const Poly x);

/* p += x * y, p += a * y and p -= a * y, slot by slot. */
void poly_add_product(Poly p, const Poly x, const Poly y);
void poly_add_times_a(Poly p, const Poly y);
void poly_subtract_times_a(Poly p, const Poly y);

/* p += (Q / 2) * bits. Needs p below Q, and may leave it above. */
void poly_encode(Poly p, const uint8_t bits[DEGREE / 8]);

/* A bit is 1 if its centred coefficient exceeds Q / 4 in size. Needs p below Q. */
void poly_decode(uint8_t bits[DEGREE / 8], const Poly p);

#endif
