/* The timing loop that both baseline programs share. */
#ifndef BASELINE_TIMING_H
#define BASELINE_TIMING_H

#include "../emulator/reference/native/job.h"

/* Prints the CPU seconds of one call of `run`, from the fastest round, and then the outputs in hex.
 * The first call is not timed, because it translates the code. */
void report(void (*run)(void), uint8_t (*read_byte)(uint32_t address));

#endif
