/* Runs a call with no fault, then each fault to its end from a snapshot.
 *
 * With no faults it answers with the Run, the RAM after it, and the address of each step.
 * Otherwise it answers with a Run and the outputs for each fault. */
#include <stdio.h>

#include "core.h"
#include "strike.h"

#define NOT_REACHED UINT64_MAX

Run run;

static void load_start(void) {
    const uint8_t *byte = job.ram.items;
    for (size_t i = 0; i < job.regions.count; i++)
        for (uint32_t offset = 0; offset < job.regions.items[i].size; offset++)
            core_set_byte(job.regions.items[i].address + offset, *byte++);
    for (unsigned i = 0; i < job.registers.count; i++) core_set_register(i, job.registers.items[i]);
}

static void answer(End end, const Span *spans, size_t count) {
    Run result = {run.steps, run.cycles, run.address & ~1u, end, 0};
    fwrite(&result, sizeof result, 1, stdout);
    for (size_t i = 0; i < count; i++)
        for (uint32_t offset = 0; offset < spans[i].size; offset++)
            putchar_unlocked(core_byte(spans[i].address + offset));
}

static uint64_t step_of(const Strike *strike, const uint32_t *trace, uint64_t steps) {
    uint32_t visits = 0;
    for (uint64_t step = 0; step < steps; step++)
        if (trace[step] == strike->address && ++visits == strike->visit) return step;
    return NOT_REACHED;
}

static void sweep(const Snapshot *start, const uint32_t *trace, uint64_t steps) {
    Snapshot *latest = core_new_snapshot();
    uint64_t latest_step = NOT_REACHED;
    for (size_t first = 0; first < job.strikes.count; first += job.strikes_per_fault) {
        const Strike *fault = &job.strikes.items[first];
        uint64_t step = step_of(fault, trace, steps);
        core_restore(latest_step != NOT_REACHED && latest_step <= step ? latest : start);
        End end = core_run(step == NOT_REACHED ? job.budget : step, NULL);
        if (step != NOT_REACHED) {
            require(end == END_HANG && run.address == fault->address, "repeating the clean run");
            if (step != latest_step) core_save(latest);
            latest_step = step;
            end = run_with_fault(fault);
        }
        answer(end, job.outputs.items, job.outputs.count);
        fflush(stdout); /* Should the library crash, the answers so far tell on which fault. */
    }
}

int main(void) {
    job_read();
    core_open();
    load_start();
    Snapshot *start = core_new_snapshot();
    core_save(start);
    uint32_t *trace = allocate(sizeof *trace * job.budget);
    End end = core_run(job.budget, trace);
    if (job.strikes.count) {
        sweep(start, trace, run.steps);
    } else {
        answer(end, job.regions.items, job.regions.count);
        fwrite(trace, sizeof *trace, run.steps, stdout);
    }
    require(fflush(stdout) == 0, "writing the answer");
    return 0;
}
