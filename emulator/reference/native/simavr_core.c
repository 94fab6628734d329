/* AVR on a bare simavr core. Every address is checked before simavr sees it: on a wild one it
 * overruns the host's heap, or wraps around, depending on its version. */
#include <simavr/sim_avr.h>
#include <simavr/sim_core.h>
#include <string.h>

#include "avr.h"
#include "core.h"

/* Register numbers. */
enum { SP = 32, PC = 33, SREG = 34 };
/* Places in simavr's data array, which is laid out as on the classic core. */
enum { IO = 0x20, RAMPZ = 0x5b, EIND = 0x5c, EXTENDED_IO = 0x60 };
/* The XMEGA has no registers in its data space, so its I/O addresses 0x40 to 0x5f have no place. */
enum { DISPLACED = 0x20 };

typedef struct {
    uint8_t displaced[DISPLACED];
    uint8_t data[0x10000];
} Memory;

struct Snapshot {
    Run run;
    uint8_t sreg[8];
    Memory memory;
};

static avr_t avr;
static Memory memory;
static Avr inspected[0x10000];
static uint32_t pc_mask;

static uint16_t word_at(const uint8_t *bytes) { return bytes[0] | bytes[1] << 8; }

static void set_word(uint8_t *bytes, uint16_t value) {
    bytes[0] = value;
    bytes[1] = value >> 8;
}

/* The flags live apart from the data array, whose copy of SREG is stale. */
uint32_t core_register(unsigned number) {
    if (number < SP) return memory.data[number];
    if (number != SREG) return number == SP ? word_at(&memory.data[R_SPL]) : run.address;
    uint32_t value = 0;
    for (int bit = 0; bit < 8; bit++) value |= (avr.sreg[bit] != 0) << bit;
    return value;
}

void core_set_register(unsigned number, uint32_t value) {
    if (number < SP) memory.data[number] = value;
    else if (number == SP) set_word(&memory.data[R_SPL], value);
    else if (number == PC) run.address = value;
    else for (int bit = 0; bit < 8; bit++) avr.sreg[bit] = value >> bit & 1;
}

static uint8_t *place(uint32_t address) {
    if (job.core != XMEGA || address >= EXTENDED_IO) return &memory.data[address];
    return address + IO < EXTENDED_IO ? &memory.data[address + IO] : &memory.displaced[address % DISPLACED];
}

uint8_t core_byte(uint32_t address) {
    return place(address) == &memory.data[R_SREG] ? core_register(SREG) : *place(address);
}

void core_set_byte(uint32_t address, uint8_t value) {
    if (place(address) == &memory.data[R_SREG]) core_set_register(SREG, value);
    else *place(address) = value;
}

static bool is_mapped(uint32_t address) {
    for (size_t i = 0; i < job.regions.count; i++)
        if (span_holds(job.regions.items[i], address, 1)) return true;
    return address < IO;
}

bool core_can_fetch(void) { return run.address < job.flash.count; }

static void count_step(uint32_t next, unsigned cycles) {
    run.steps++;
    run.cycles += cycles;
    run.address = next & pc_mask;
}

void core_skip(void) { count_step(run.address + avr_size(word_at(avr.flash + run.address)), 1); }

/* simavr sends the XMEGA's low addresses to the registers, and undoes a store to X through X. */
static void access_here(Avr facts, unsigned value_register, uint16_t address) {
    uint16_t pointer = word_at(&memory.data[facts.pointer]);
    uint8_t loaded = core_byte(address);
    if (facts.kind == STORES) core_set_byte(address, memory.data[value_register]);
    if (facts.move) set_word(&memory.data[facts.pointer], pointer + facts.move);
    if (facts.kind == LOADS) memory.data[value_register] = loaded;
}

static End step(void) {
    const Span sram = job.regions.items[0];
    const bool xmega = job.core == XMEGA;
    uint16_t opcode = word_at(avr.flash + run.address), operand = word_at(avr.flash + run.address + 2);
    Avr facts = inspected[opcode];
    int change = xmega ? facts.xmega_change : 0;
    switch (facts.kind) {
    case UNDEFINED: return END_UNDEFINED;
    case UNSUPPORTED: return END_UNSUPPORTED;
    case IDLES: core_skip(); return RUNNING;
    case PUSHES: case POPS: {
        uint32_t lowest = core_register(SP) + 1 - (facts.kind == PUSHES ? facts.count : 0);
        if (!span_holds(sram, lowest, facts.count)) return END_STACK;
        break;
    }
    case READS_FLASH: {
        uint32_t page = facts.extended ? memory.data[RAMPZ] : 0;
        if ((page << 16 | word_at(&memory.data[R_ZL])) >= job.flash.count) return END_READ;
        break;
    }
    case LOADS: case STORES: {
        uint16_t address = facts.pointer ? word_at(&memory.data[facts.pointer]) + facts.offset : operand;
        if (!is_mapped(address)) return facts.kind == LOADS ? END_READ : END_WRITE;
        change += xmega && facts.kind == LOADS && address >= sram.address;
        if (address >= (xmega ? EXTENDED_IO : IO)) break;
        access_here(facts, opcode >> 4 & 31, address);
        count_step(run.address + avr_size(opcode), 2 + change);
        return RUNNING;
    }
    }
    uint8_t interrupts = avr.sreg[S_I];
    avr.pc = run.address;
    avr.cycle = 0;
    uint32_t next = avr_run_one(&avr);
    unsigned cycles = avr.cycle;
    /* simavr 1.6 takes some forms of ADIW and SBIW for two words when it skips them. */
    if (facts.kind == SKIPS && next != run.address + 2) {
        next = run.address + 2 + avr_size(operand);
        cycles = 1 + avr_size(operand) / 2;
    }
    if (xmega && opcode == RETI) avr.sreg[S_I] = interrupts;
    count_step(next, cycles + change);
    return RUNNING;
}

End core_run(uint64_t budget, uint32_t *trace) {
    End end;
    while ((end = job_check(run.address, run.steps, budget)) == RUNNING) {
        if (trace) trace[run.steps] = run.address;
        if (!core_can_fetch()) return END_FETCH;
        if ((end = step()) != RUNNING) break;
    }
    return end;
}

void core_open(void) {
    const Span sram = job.regions.items[0];
    pc_mask = avr_pc_bytes() == 3 ? 0x7fffff : 0x1ffff;
    avr.mmcu = "bare";
    avr.ioend = 0xff; /* With the XMEGA's true 0xfff, stores to I/O crash newer versions. */
    avr.ramend = sram.address + sram.size - 1;
    avr.flashend = job.flash.count - 1;
    avr.vector_size = 4;
    avr.rampz = RAMPZ;
    avr.eind = avr_pc_bytes() == 3 ? EIND : 0; /* This also selects the size of the PC. */
    require(avr_init(&avr) == 0, "avr_init");
    avr.run_cycle_count = avr.run_cycle_limit = 0; /* one instruction for each avr_run_one */
    avr.flashend = pc_mask;                        /* where relative jumps wrap around */
    avr.data = memory.data;
    avr.flash = allocate(job.flash.count + 4);
    memset(avr.flash, 0xff, job.flash.count + 4);
    memcpy(avr.flash, job.flash.items, job.flash.count);
    for (uint32_t opcode = 0; opcode < 0x10000; opcode++) inspected[opcode] = avr_inspect(opcode);
}

Snapshot *core_new_snapshot(void) { return allocate(sizeof(Snapshot)); }

void core_save(Snapshot *snapshot) {
    snapshot->run = run;
    memcpy(snapshot->sreg, avr.sreg, sizeof avr.sreg);
    memcpy(&snapshot->memory, &memory, DISPLACED + avr.ramend + 1);
}

void core_restore(const Snapshot *snapshot) {
    run = snapshot->run;
    memcpy(avr.sreg, snapshot->sreg, sizeof avr.sreg);
    memcpy(&memory, &snapshot->memory, DISPLACED + avr.ramend + 1);
}
