/* What a helper is asked to do. It reads one request from its standard input. */
#ifndef JOB_H
#define JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { CORTEX_M0, CORTEX_M4, AVR, XMEGA } Core;

/* As in contracts/observations.py. */
typedef enum {
    END_RETURN, END_REACHED, END_HANG, END_FETCH, END_READ, END_WRITE, END_UNALIGNED, END_STACK,
    END_UNDEFINED, END_TRAP, END_UNSUPPORTED, RUNNING
} End;

typedef struct {
    uint64_t steps, cycles;
    uint32_t address;
    uint16_t end, shortcut;
} Run;

/* As in contracts/faults.py. */
enum { EFFECT_NOTHING, EFFECT_SKIP, EFFECT_ZERO, EFFECT_RANDOM };
enum { SPACE_NONE, SPACE_REGISTER, SPACE_MEMORY };
#define ANYWHERE UINT32_MAX

typedef struct {
    uint32_t address, visit;
    uint16_t effect, space;
    uint32_t location, length, mask;
    uint64_t noise;
} Strike;

typedef struct {
    uint32_t address, size;
} Span;

#define LIST(type) struct { type *items; size_t count; }

typedef struct {
    Core core;
    uint32_t return_address, budget, strikes_per_fault;
    LIST(uint8_t) flash, ram;
    LIST(uint32_t) flash_starts, ends, registers;
    LIST(Span) regions, outputs; /* The first region is the main RAM. */
    LIST(Strike) strikes;
} Job;

extern Job job;

void job_read(void);

/* These two end the process if they fail. Memory is zeroed and aligned to a page. */
void require(bool condition, const char *what);
void *allocate(size_t size);

static inline bool span_holds(Span span, uint32_t address, uint32_t size) {
    return (uint64_t)(address - span.address) + size <= span.size;
}

/* Why no step may begin at `pc` after `steps` others, or RUNNING. */
static inline End job_check(uint32_t pc, uint64_t steps, uint64_t budget) {
    if (pc == job.return_address) return END_RETURN;
    for (size_t i = 0; i < job.ends.count; i++)
        if (pc == job.ends.items[i]) return END_REACHED;
    return steps >= budget ? END_HANG : RUNNING;
}

#endif
