/* The one emulated core of a helper. unicorn_core.c and simavr_core.c each implement this. */
#ifndef CORE_H
#define CORE_H

#include "job.h"

/* The counts so far, and in `address` the PC. A snapshot includes them. */
extern Run run;

void core_open(void);

/* Registers are numbered as in emulator/image/cores.py. */
uint32_t core_register(unsigned number);
void core_set_register(unsigned number, uint32_t value);

/* Needs an address in one of the job's regions. */
uint8_t core_byte(uint32_t address);
void core_set_byte(uint32_t address, uint8_t value);

typedef struct Snapshot Snapshot;
Snapshot *core_new_snapshot(void);
void core_save(Snapshot *snapshot);
void core_restore(const Snapshot *snapshot);

/* Runs until the run ends. END_HANG means that it has taken exactly `budget` steps, and can go on.
 * Unless `trace` is NULL, it gets the address of each step. */
End core_run(uint64_t budget, uint32_t *trace);

bool core_can_fetch(void);

/* Passes over the next instruction, as one step of one cycle. Needs core_can_fetch(). */
void core_skip(void);

#endif
