#include "strike.h"

#include "core.h"

/* The output function of SplitMix64. */
static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static uint32_t struck(const Strike *strike, uint32_t value, uint64_t noise) {
    value &= ~strike->mask;
    return strike->effect == EFFECT_RANDOM ? value | (noise & strike->mask) : value;
}

static void overwrite(const Strike *strike) {
    uint32_t location = strike->location;
    if (strike->space == SPACE_REGISTER) {
        core_set_register(location, struck(strike, core_register(location), strike->noise));
        return;
    }
    for (uint32_t i = 0; i < strike->length; i++) {
        uint64_t word = i < 8 ? strike->noise : mix(strike->noise + i / 8);
        core_set_byte(location + i, struck(strike, core_byte(location + i), word >> i % 8 * 8));
    }
}

/* RUNNING if a further step may begin. */
static End step(void) {
    End end = core_run(run.steps + 1, NULL);
    return end == END_HANG && run.steps < job.budget ? RUNNING : end;
}

static End await_site(const Strike *strike) {
    for (uint32_t visits = 0;;) {
        visits += strike->address == ANYWHERE || strike->address == run.address;
        if (visits == strike->visit) return RUNNING;
        End end = step();
        if (end != RUNNING) return end;
    }
}

/* Strikes, and takes the struck step. */
static End apply(const Strike *strike) {
    if (!core_can_fetch()) return END_FETCH;
    if (strike->effect == EFFECT_SKIP) {
        core_skip();
        return job_check(run.address, run.steps, job.budget);
    }
    overwrite(strike);
    return step();
}

End run_with_fault(const Strike *strikes) {
    End end = apply(strikes);
    for (uint32_t i = 1; i < job.strikes_per_fault && strikes[i].effect != EFFECT_NOTHING; i++) {
        if (end == RUNNING) end = await_site(&strikes[i]);
        if (end == RUNNING) end = apply(&strikes[i]);
    }
    return end == RUNNING ? core_run(job.budget, NULL) : end;
}
