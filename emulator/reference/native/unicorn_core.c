/* ARM on Unicorn, with a hook before every instruction.
 *
 * Inside an IT block Unicorn cannot stop, hides the instructions whose condition fails, and lets
 * the IT state leak out of memory hooks. So it never runs an IT instruction: the state is kept
 * here, and Unicorn sees each instruction of the block as an unconditional one, or not at all. */
#include <string.h>
#include <unicorn/unicorn.h>

#include "core.h"
#include "cortex_a.h"
#include "follow.h"
#include "strike.h"
#include "thumb.h"
#include "watch.h"

#define CHECKED(call) require((call) == UC_ERR_OK, #call)

enum { PC = 15, APSR = 16, S0 = 17, D16 = S0 + 32 };
enum { DATA_ABORT = 4 }; /* QEMU's number; here it can only be an unaligned access */
enum { ALWAYS = 14 };    /* the condition */
#define IS_A9 (job.core == CORTEX_A9)
#define STATUS (IS_A9 ? UC_ARM_REG_CPSR : UC_ARM_REG_XPSR)
#define THUMB_BIT (IS_A9 ? 1u << 5 : 1u << 24)
#define NEON_ON (1u << 30)
#define NZCV 0xf0000000u
#define Q_BIT (1u << 27)
#define PAGE 1024
#define TRANSLATION_BUFFER (32u << 20)

struct Snapshot {
    uc_context *context;
    uint8_t *ram;
    Progress run;
    uint8_t it_state;
};

static uc_engine *uc;
static uint8_t *ram;
static Thumb *inspected; /* for each half-word of the flash and each state; a size of 0 until it has run */
static uint8_t it_state;
static bool ram_changed; /* since code in RAM was last translated */
static bool *written;    /* for each page, whether any run has written to it */
static bool has_run;

/* One call of core_run. */
static uint64_t budget;
static uint32_t *trace;
static End crash;
static bool spun;
static uint32_t accessed;
#define ONLY_PAGE_KNOWN UINT32_MAX
static bool diagnosing;

/* One call of core_step. */
static Manner manner;
static bool patched;

/* The instruction at run.address, once Unicorn has been let into it. */
static struct {
    bool running, restores_flags, restores_q;
    uint32_t flags;
    Thumb thumb;
} current;

static uint32_t get(int id) {
    uint32_t value = 0;
    uc_reg_read(uc, id, &value);
    return value;
}

static void set(int id, uint32_t value) { uc_reg_write(uc, id, &value); }

static int register_id(unsigned number) {
    if (number < 13) return UC_ARM_REG_R0 + number;
    if (number < PC) return number == 13 ? UC_ARM_REG_SP : UC_ARM_REG_LR;
    if (number >= S0) return UC_ARM_REG_S0 + (number - S0);
    if (IS_A9) return UC_ARM_REG_APSR;
    return job.core == CORTEX_M4 ? UC_ARM_REG_XPSR_NZCVQG : UC_ARM_REG_XPSR_NZCVQ;
}

/* The upper NEON registers have no singles, so each half of one is a register here. */
static int double_id(unsigned number) { return UC_ARM_REG_D16 + (number - D16) / 2; }

uint32_t core_register(unsigned number) {
    if (number == PC) return run.address | run.in_arm_state;
    if (number < D16) return get(number == APSR ? STATUS : register_id(number));
    uint32_t halves[2];
    uc_reg_read(uc, double_id(number), halves);
    return halves[(number - D16) % 2];
}

/* An odd PC stands for the ARM state. A core that lacks it keeps the bit, and can fetch nothing. */
static inline void go_to(uint32_t pc) {
    run.in_arm_state = pc & 1 && IS_A9;
    run.address = pc - run.in_arm_state;
}

void core_set_register(unsigned number, uint32_t value) {
    if (number == PC) {
        go_to(value);
    } else if (number < D16) {
        set(register_id(number), value);
    } else {
        uint32_t halves[2];
        uc_reg_read(uc, double_id(number), halves);
        halves[(number - D16) % 2] = value;
        uc_reg_write(uc, double_id(number), halves);
    }
}

static uint8_t *in_flash(uint32_t address) {
    for (size_t i = 0; i < job.flash_starts.count; i++)
        if (address - job.flash_starts.items[i] < job.flash.count)
            return job.flash.items + (address - job.flash_starts.items[i]);
    return NULL;
}

static uint8_t *in_ram(uint32_t address) {
    uint8_t *base = ram;
    for (size_t i = 0; i < job.regions.count; base += job.regions.items[i++].size)
        if (span_holds(job.regions.items[i], address, 1))
            return base + (address - job.regions.items[i].address);
    return NULL;
}

uint8_t core_byte(uint32_t address) { return *in_ram(address); }

const uint8_t *core_ram(uint32_t address) { return in_ram(address); }

void core_set_byte(uint32_t address, uint8_t value) {
    ram_changed |= *in_ram(address) != value;
    written[address / PAGE] |= has_run;
    *in_ram(address) = value;
}

static uint8_t *in_code(uint32_t address) {
    return in_true_ram(address, 1) ? in_ram(address) : in_flash(address);
}

static bool fetch_half(uint32_t address, uint16_t *half) {
    const uint8_t *bytes = in_code(address);
    if (bytes) memcpy(half, bytes, sizeof *half);
    return bytes;
}

/* The next instruction, with a size of 0 if it cannot be fetched. */
static inline Thumb fetch(void) {
    if (run.address & (run.in_arm_state ? 3 : 1)) return (Thumb){0};
    const uint8_t *code = in_flash(run.address);
    Thumb *known = code && !patched ? &inspected[code - job.flash.items + run.in_arm_state] : NULL;
    if (known && known->size) return *known;
    uint16_t first = 0, second = 0;
    if (!fetch_half(run.address, &first)) return (Thumb){0};
    if ((run.in_arm_state || thumb_is_wide(first)) && !fetch_half(run.address + 2, &second)) return (Thumb){0};
    Thumb thumb = run.in_arm_state ? cortex_a_arm(first | (uint32_t)second << 16)
                  : IS_A9      ? cortex_a_thumb(first, second)
                               : thumb_inspect(first, second);
    if (known) *known = thumb;
    return thumb;
}

bool core_can_fetch(void) { return fetch().size; }

/* The PC after the next instruction, if that does not jump. */
static inline uint32_t after(Thumb thumb) { return (run.address + thumb.size) | run.in_arm_state; }

/* The Cortex-A9 has no timing, so its clock counts instructions. */
static inline void count_step(uint32_t next, unsigned cycles) {
    if (trace) trace[run.steps] = run.address;
    if (IS_A9) cycles = 1;
    if (watching()) watch_step(cycles);
    if (following) follow_step();
    run.steps++;
    run.cycles += cycles;
    go_to(next);
    it_state = it_state & 7 ? (it_state & 0xe0) | (it_state << 1 & 0x1f) : 0;
}

bool core_at_conditional_branch(void) {
    Thumb thumb = fetch();
    if (run.in_arm_state) return thumb.jumps && thumb.is_conditional;
    if (it_state) return thumb.jumps && it_state >> 4 != ALWAYS;
    return thumb.kind == BRANCHES || thumb.kind == BRANCHES_HERE;
}

void core_skip(void) { count_step(after(fetch()), 1); }

/* Accounts for the instruction that Unicorn has just run. */
static inline void complete(uint32_t next) {
    const Thumb *thumb = &current.thumb;
    bool taken = thumb->kind == BRANCHES && next != run.address + thumb->size;
    next |= thumb->may_leave_thumb ? !(get(STATUS) & THUMB_BIT) : run.in_arm_state;
    /* Unicorn keeps bits that the hardware lacks: the low two of a stack pointer, and the M0's Q. */
    if (thumb->may_write_sp || thumb->writes_special) set(UC_ARM_REG_SP, get(UC_ARM_REG_SP) & ~3u);
    if (thumb->writes_special) {
        set(UC_ARM_REG_PSP, get(UC_ARM_REG_PSP) & ~3u);
        if (job.core == CORTEX_M0) set(UC_ARM_REG_XPSR_NZCVQ, get(UC_ARM_REG_XPSR) & NZCV);
    }
    if (current.restores_flags) set(UC_ARM_REG_APSR_NZCV, current.flags & NZCV);
    if (current.restores_q) set(register_id(APSR), current.flags);
    ram_changed |= thumb->may_store;
    current.running = false;
    spun = thumb->may_spin && next == core_register(PC) && !pending;
    count_step(next, thumb->cycles + (taken ? REFILL : 0));
}

static bool is_aligned(Thumb thumb) {
    uint32_t index = thumb.index_sign ? thumb.index_sign * core_register(thumb.index) : 0;
    return !((core_register(thumb.detail) + thumb.offset + index) & thumb.low_bits);
}

static End crash_of(Thumb thumb) {
    if (thumb.kind == CRASHES) return thumb.detail;
    if (thumb.kind == NEEDS_ALIGNED && !is_aligned(thumb)) return END_UNALIGNED;
    /* Only privileged code on the main stack is modelled. */
    if (thumb.kind == WRITES_CONTROL && core_register(thumb.detail) & 3) return END_UNSUPPORTED;
    if (thumb.kind == WRITES_MODE && !cortex_a_keeps_mode(core_register(thumb.detail))) return END_UNSUPPORTED;
    return RUNNING;
}

/* Unicorn's SMLAD sets Q if the sum of its products overflows, even where a negative accumulator
 * brings the result back into range. */
static bool overflows_cancel(void) {
    uint16_t first = 0, second = 0;
    fetch_half(run.address, &first);
    fetch_half(run.address + 2, &second);
    return core_register(first & 15) == 0x80008000 &&
           core_register((run.in_arm_state ? first >> 8 : second) & 15) == 0x80008000 &&
           core_register((run.in_arm_state ? first : second) >> 12) >> 31;
}

/* Takes the steps that Unicorn must not see. RUNNING means that the next one is Unicorn's. */
static inline End prepare(void) {
    for (;;) {
        if (spun) return END_LOOP;
        if (held && held->effect != SKIP) strike_overwrite(held);
        End end = run_check(budget);
        if (end != RUNNING) return end;
        Thumb thumb = current.thumb = fetch();
        if (!thumb.size) return END_FETCH;
        if (held && held->effect == SKIP && held->address == run.address) {
            core_skip();
            continue;
        }
        const Stub *stub = thumb.may_leave_thumb ? stub_at(run.address) : NULL;
        current.restores_flags = it_state && thumb.sets_flags_outside_it;
        current.restores_q = thumb.kind == SUMS_PRODUCTS && overflows_cancel();
        if (!it_state && !stub && (thumb.kind == PLAIN || thumb.kind == BRANCHES)) return RUNNING;
        uint32_t next = after(thumb);
        current.flags = get(STATUS);
        if (it_state && thumb_condition_holds(it_state >> 4, current.flags) == manner.invert) {
            watch_idle();
            count_step(next, 1);
        } else if (thumb.is_conditional && !thumb_condition_holds(thumb.condition, current.flags)) {
            watch_idle();
            count_step(next, 1);
        } else if (stub) {
            if (!stub_perform(stub, &accessed)) return END_WRITE;
            count_step(get(UC_ARM_REG_LR) ^ 1, thumb.cycles);
        } else if (thumb.kind == IF_THEN || thumb.kind == WAITS) {
            count_step(next, thumb.cycles);
            if (thumb.kind == IF_THEN) it_state = thumb.detail;
        } else if (thumb.kind == BRANCHES_HERE) {
            count_step(next, thumb_condition_holds(thumb.detail, current.flags) ? 1 + REFILL : 1);
        } else {
            return crash_of(thumb);
        }
    }
}

/* Unicorn would run a translation of RAM as it was before the last store. */
static inline bool translation_is_stale(void) {
    return ram_changed && (written[run.address / PAGE] || written[(run.address + 2) / PAGE]) &&
           !in_flash(run.address);
}

/* Inverts bits of the next instruction in memory. A second call undoes it. */
static void toggle_patch(uint32_t address) {
    for (unsigned byte = 0; byte < 4; byte++)
        if (in_code(address + byte)) *in_code(address + byte) ^= manner.flip >> 8 * byte;
    patched = !patched;
}

static void before_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *unused) {
    (void)size, (void)unused;
    if (current.running && crash == RUNNING) complete(address);
    uint32_t reached = core_register(PC); /* Unicorn is there, and `prepare` may go on. */
    if (current.running || prepare() != RUNNING || translation_is_stale()) {
        uc_emu_stop(engine);
    } else if (core_register(PC) != reached) {
        set(UC_ARM_REG_PC, run.address | !run.in_arm_state);
    } else {
        current.running = true;
        if (patched) toggle_patch(address); /* It is translated, and loads must not see it. */
    }
}

static void on_store(uc_engine *engine, uc_mem_type type, uint64_t address, int size, int64_t value,
                     void *unused) {
    (void)engine, (void)type, (void)value, (void)unused;
    /* An unaligned store can come here again, byte by byte. */
    for (size_t i = 0; i < manner.stores; i++)
        if (manner.stored[i] == address) return;
    for (int byte = 0; byte < size && manner.stores < MOST_STORED; byte++)
        manner.stored[manner.stores++] = address + byte;
}

static void on_access(uc_engine *engine, uc_mem_type type, uint64_t address, int size,
                      int64_t value, void *unused) {
    (void)engine, (void)type, (void)unused;
    /* An unaligned store can come here again, byte by byte. */
    static uint64_t step;
    static Span latest;
    if (type == UC_MEM_WRITE) {
        if (step == run.steps && span_holds(latest, address, size)) return;
        step = run.steps;
        latest = (Span){address, size};
    }
    watch_access(address, size < 4 ? value & ((1 << 8 * size) - 1) : value);
    if (size == 8) watch_access(address + 4, value >> 32);
}

/* The I/O under an access, or NULL. Unicorn goes on after one that is not mapped, so from then on
 * nothing has an effect. */
static uint8_t *in_io(uint32_t address, unsigned size, End cause) {
    if (crash != RUNNING || device_at(address)) return NULL;
    EACH(region, job.regions) if (span_holds(*region, address, size)) return in_ram(address);
    crash = cause;
    accessed = address;
    return NULL;
}

static uint64_t read_window(uc_engine *engine, uint64_t offset, unsigned size, void *window) {
    (void)engine;
    uint32_t address = ((const Span *)window)->address + offset;
    const Device *device = device_at(address);
    const uint8_t *bytes = in_io(address, size, END_READ);
    uint64_t value = 0;
    for (unsigned i = 0; i < size && (device || bytes); i++)
        value |= (uint64_t)(device ? device_read(device, address + i) : bytes[i]) << 8 * i;
    return value;
}

static void write_window(uc_engine *engine, uint64_t offset, unsigned size, uint64_t value, void *window) {
    (void)engine;
    uint8_t *bytes = in_io(((const Span *)window)->address + offset, size, END_WRITE);
    if (bytes) memcpy(bytes, &value, size);
}

/* Stores are fast only where the TLB entry is not executable. */
static bool fill_tlb(uc_engine *engine, uint64_t address, uc_mem_type type, uc_tlb_entry *entry,
                     void *unused) {
    (void)engine, (void)unused;
    bool fetches = type == UC_MEM_FETCH;
    *entry = (uc_tlb_entry){address, fetches ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_WRITE};
    if (diagnosing && !fetches) return true;
    if (in_true_ram(address, 1)) {
        written[address / PAGE] |= type == UC_MEM_WRITE;
        if (!written[address / PAGE]) entry->perms &= ~UC_PROT_WRITE;
        return true;
    }
    EACH(window, job.windows) if (span_holds(*window, address, 1)) return !fetches;
    entry->perms = UC_PROT_READ | UC_PROT_EXEC;
    if (in_flash(address) && type != UC_MEM_WRITE) return true;
    if (!fetches && crash == RUNNING) {
        crash = type == UC_MEM_WRITE ? END_WRITE : END_READ;
        accessed = ONLY_PAGE_KNOWN;
    }
    return false;
}

static void on_exception(uc_engine *engine, uint32_t number, void *unused) {
    (void)unused;
    if (number == DATA_ABORT && crash == RUNNING) crash = END_UNALIGNED;
    uc_emu_stop(engine);
}

static void forget_translations(Span span) {
    CHECKED(uc_ctl_remove_cache(uc, (uint64_t)span.address, (uint64_t)span.address + span.size));
}

End core_run(uint64_t most_steps, uint32_t *addresses) {
    budget = most_steps;
    trace = addresses;
    spun = false;
    has_run = true;
    End end;
    while ((end = prepare()) == RUNNING) {
        if (translation_is_stale()) {
            for (size_t i = 0; i < job.true_ram; i++) forget_translations(job.regions.items[i]);
            ram_changed = false;
        }
        crash = RUNNING;
        uint64_t steps = run.steps;
        uc_emu_start(uc, run.address | !run.in_arm_state, 0, 0, 0);
        if (!current.running) {
            require(run.steps > steps, "making progress");
            continue;
        }
        /* Either the instruction failed, or it went where nothing can be fetched. */
        uint32_t pc = get(UC_ARM_REG_PC);
        if (crash == RUNNING && (pc | !(get(STATUS) & THUMB_BIT)) != core_register(PC)) {
            complete(pc);
            continue;
        }
        current.running = false;
        end = crash == RUNNING ? END_UNDEFINED : crash;
        break;
    }
    trace = NULL;
    return end;
}

End core_step(Manner *wanted) {
    uint32_t address = run.address;
    uint16_t first = 0;
    uc_hook hook;
    manner = *wanted;
    if (manner.invert && !it_state && fetch_half(address, &first)) {
        manner.flip = run.in_arm_state ? ARM_CONDITION_BIT : thumb_condition_bit(first);
        manner.invert = false;
    }
    if (manner.flip) {
        toggle_patch(address);
        forget_translations((Span){address, 2});
    }
    if (manner.stored) {
        CHECKED(uc_hook_add(uc, &hook, UC_HOOK_MEM_WRITE, on_store, NULL, 1, 0));
        CHECKED(uc_ctl_flush_tlb(uc));
    }
    End end = core_run(run.steps + 1, NULL);
    if (patched) toggle_patch(address);
    if (manner.flip) forget_translations((Span){address, 2});
    if (manner.stored) {
        CHECKED(uc_hook_del(uc, hook));
        CHECKED(uc_ctl_flush_tlb(uc));
    }
    wanted->stores = manner.stores;
    manner = (Manner){0};
    return end;
}

static bool on_bad_access(uc_engine *engine, uc_mem_type type, uint64_t address, int size,
                          int64_t value, void *unused) {
    (void)engine, (void)type, (void)size, (void)value, (void)unused;
    if (accessed == ONLY_PAGE_KNOWN) accessed = address;
    return false;
}

/* A TLB miss names only its page, and a hook that names the address would slow every store. So the
 * instruction runs once more with such a hook. */
uint32_t core_accessed(void) {
    if (accessed != ONLY_PAGE_KNOWN) return accessed;
    uc_hook hook;
    Progress crashed = run;
    diagnosing = true;
    CHECKED(uc_hook_add(uc, &hook, UC_HOOK_MEM_INVALID, on_bad_access, NULL, 1, 0));
    CHECKED(uc_ctl_flush_tlb(uc));
    core_run(run.steps + 1, NULL);
    run = crashed;
    return accessed;
}

void core_open(void) {
    static const int models[] = {UC_CPU_ARM_CORTEX_M0, UC_CPU_ARM_CORTEX_M4, UC_CPU_ARM_CORTEX_A9};
    uc_hook hook;
    /* UC_MODE_MCLASS would replace the model with a Cortex-M33. */
    CHECKED(uc_open(UC_ARCH_ARM, UC_MODE_THUMB, &uc));
    CHECKED(uc_ctl_set_cpu_model(uc, models[job.core]));
    CHECKED(uc_ctl_set_tcg_buffer_size(uc, TRANSLATION_BUFFER));
    CHECKED(uc_ctl_tlb_mode(uc, UC_TLB_VIRTUAL));
    CHECKED(uc_ctl_exits_enable(uc)); /* with no exits, so that no address ends a run unseen */
    for (size_t i = 0; i < job.flash_starts.count; i++)
        CHECKED(uc_mem_map_ptr(uc, job.flash_starts.items[i], job.flash.count,
                               UC_PROT_READ | UC_PROT_EXEC, job.flash.items));
    ram = allocate(job.ram.count);
    written = allocate((1ull << 32) / PAGE);
    EACH(window, job.windows)
        CHECKED(uc_mmio_map(uc, window->address, window->size, read_window, window, write_window, window));
    for (size_t i = 0; i < job.true_ram; i++) {
        Span region = job.regions.items[i];
        CHECKED(uc_mem_map_ptr(uc, region.address, region.size, UC_PROT_ALL, in_ram(region.address)));
    }
    if (IS_A9) set(UC_ARM_REG_FPEXC, NEON_ON);
    inspected = allocate(job.flash.count * sizeof *inspected);
    CHECKED(uc_hook_add(uc, &hook, UC_HOOK_CODE, before_instruction, NULL, 1, 0));
    CHECKED(uc_hook_add(uc, &hook, UC_HOOK_TLB_FILL, fill_tlb, NULL, 1, 0));
    CHECKED(uc_hook_add(uc, &hook, UC_HOOK_INTR, on_exception, NULL, 1, 0));
    if (watching())
        CHECKED(uc_hook_add(uc, &hook, UC_HOOK_MEM_READ_AFTER | UC_HOOK_MEM_WRITE, on_access, NULL, 1, 0));
}

Snapshot *core_new_snapshot(void) {
    Snapshot *snapshot = allocate(sizeof *snapshot);
    snapshot->ram = allocate(job.ram.count);
    CHECKED(uc_context_alloc(uc, &snapshot->context));
    return snapshot;
}

void core_save(Snapshot *snapshot) {
    CHECKED(uc_context_save(uc, snapshot->context));
    memcpy(snapshot->ram, ram, job.ram.count);
    snapshot->run = run;
    snapshot->it_state = it_state;
}

void core_restore(const Snapshot *snapshot) {
    CHECKED(uc_context_restore(uc, snapshot->context));
    memcpy(ram, snapshot->ram, job.ram.count);
    run = snapshot->run;
    it_state = snapshot->it_state;
    ram_changed = true;
}
