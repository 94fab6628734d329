/* The generator's latest eight blocks, from which the sampler draws without a call. */
#ifndef POOL_H
#define POOL_H

#include "ringlwe/neon/lea.h"

#define POOL_BYTES (16 * LEA_WAYS)

#ifndef __ASSEMBLER__
extern LeaBlock pool[LEA_WAYS];

/* In bytes. */
extern unsigned pool_used;

/* Leaves `pool_used` to the caller. */
void pool_refill(void);
#endif

#endif
