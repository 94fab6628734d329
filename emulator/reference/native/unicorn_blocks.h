/* Runs the plain stretches of a Cortex-M program on a second engine, which has a hook before each
 * block and none before most instructions. */
#ifndef UNICORN_BLOCKS_H
#define UNICORN_BLOCKS_H

#include "job.h"

/* Takes no more steps than `budget` allows, and stops before any block in which the run could end
 * or Unicorn would need correcting. Needs a run outside an IT block. `trace` may be NULL. */
void run_blocks(uint64_t budget, uint32_t *trace);

#endif
