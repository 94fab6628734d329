#ifndef GENERATOR_H
#define GENERATOR_H

#include <stdint.h>

#define SEED 16

/* The seed must stay as it is while bytes are drawn. */
void generator_start(const uint8_t seed[SEED]);

uint8_t generator_byte(void);

#endif
