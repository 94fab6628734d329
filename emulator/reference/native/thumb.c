#include "thumb.h"

#define MATCHES(mask, value) ((opcode & (mask)) == (value))
#define FIELD(low, count) (opcode >> (low) & ((1u << (count)) - 1))
#define COUNT(list) __builtin_popcount(list)

enum { SP = 13, PC = 15 };
/* A division takes 2 to 12 cycles. */
enum { DIVISION = 7 };

/* The Cortex-A9 counts as one, for what cortex_a.c leaves to this file. */
static bool is_m4(void) { return job.core != CORTEX_M0; }
static Thumb takes(unsigned cycles) { return (Thumb){.cycles = cycles}; }
static Thumb crashes(End cause) { return (Thumb){.kind = CRASHES, .detail = cause}; }
static Thumb stores(unsigned cycles) { return (Thumb){.cycles = cycles, .may_store = true}; }
static Thumb jumps(unsigned cycles) { return (Thumb){.cycles = cycles, .jumps = true}; }
static Thumb branches(void) { return (Thumb){.cycles = 1 + REFILL, .jumps = true, .may_spin = true}; }

static Thumb exchanges(unsigned cycles) {
    return (Thumb){.cycles = cycles, .jumps = true, .may_leave_thumb = true};
}

static Thumb with(Thumb thumb, Kind kind, unsigned detail) {
    thumb.kind = kind;
    thumb.detail = detail;
    return thumb;
}

/* Unicorn's M0 checks the alignment of every access, and its M4 that of none. */
static Thumb aligned(Thumb thumb, unsigned base) {
    thumb.low_bits = 3;
    return is_m4() && base != PC ? with(thumb, NEEDS_ALIGNED, base) : thumb;
}

static Thumb multiple(bool load, unsigned base, unsigned list) {
    unsigned cycles = 1 + COUNT(list);
    if (!list) return crashes(END_UNDEFINED);
    if (!load) return aligned(stores(cycles), base);
    return aligned(list >> PC ? exchanges(cycles + REFILL) : takes(cycles), base);
}

static Thumb hint(unsigned number) {
    if (number < 1 || number > 3) return takes(1);
    return with(takes(number == 1 ? 1 : 2), WAITS, 0);
}

static Thumb miscellaneous(uint32_t opcode) {
    if (MATCHES(0x0500, 0x0100)) /* CBZ and CBNZ, which Unicorn's M0 would run */
        return is_m4() ? with(takes(1), BRANCHES, 0) : crashes(END_UNDEFINED);
    if (MATCHES(0x0600, 0x0400)) {
        bool pop = FIELD(11, 1);
        return multiple(pop, SP, FIELD(0, 8) | FIELD(8, 1) << (pop ? PC : 14));
    }
    switch (FIELD(8, 4)) {
    case 0: case 2: return takes(1);
    case 6: /* CPS */
        return MATCHES(0xef, 0x62) || (is_m4() && MATCHES(0xed, 0x61)) ? takes(1) : crashes(END_UNDEFINED);
    case 10: return FIELD(6, 2) == 2 ? crashes(END_UNDEFINED) : takes(1);
    case 14: return crashes(END_TRAP);
    case 15:
        if (!FIELD(0, 4)) return hint(FIELD(4, 4));
        if (!is_m4() || FIELD(4, 4) == 15 || (FIELD(4, 4) == 14 && COUNT(FIELD(0, 4)) > 1)) break;
        return with(takes(1), IF_THEN, FIELD(0, 8));
    }
    return crashes(END_UNDEFINED);
}

static Thumb narrow(uint32_t opcode) {
    if (opcode < 0x4400) {
        bool compares = MATCHES(0xf800, 0x2800) || MATCHES(0xffc0, 0x4200) || MATCHES(0xff80, 0x4280);
        return (Thumb){.cycles = 1, .sets_flags_outside_it = !compares};
    }
    if (MATCHES(0xff00, 0x4700)) return FIELD(0, 3) ? crashes(END_UNDEFINED) : exchanges(1 + REFILL);
    if (MATCHES(0xfd87, 0x4487)) return jumps(1 + REFILL); /* ADD or MOV to the PC */
    if (opcode < 0x4800) return (Thumb){.cycles = 1, .may_write_sp = MATCHES(0x87, 0x85)};
    if (opcode < 0x6000) return opcode >= 0x5000 && opcode < 0x5600 ? stores(2) : takes(2);
    if (opcode < 0xa000) return FIELD(11, 1) ? takes(2) : stores(is_m4() ? 1 : 2);
    if (opcode < 0xb000) return takes(1);
    if (opcode < 0xc000) return miscellaneous(opcode);
    if (opcode < 0xd000) return multiple(FIELD(11, 1), FIELD(8, 3), FIELD(0, 8));
    if (opcode < 0xde00) return with(takes(1), FIELD(0, 8) == 0xff ? BRANCHES_HERE : BRANCHES, FIELD(8, 4));
    if (opcode < 0xe000) return crashes(FIELD(8, 1) ? END_TRAP : END_UNDEFINED);
    return branches();
}

/* MRS and MSR. */
static Thumb special_register(unsigned number, unsigned general, bool write) {
    bool exists = (number <= 9 && number != 4) || number == 16 || number == 20 ||
                  (is_m4() && number > 16 && number < 20);
    if (!exists || general == SP || general == PC) return crashes(END_UNDEFINED);
    Thumb thumb = {.cycles = is_m4() ? 1 : 4, .writes_special = write};
    return write && number == 20 ? with(thumb, WRITES_CONTROL, general) : thumb;
}

static Thumb branch_or_system(uint32_t opcode) {
    if (MATCHES(0x5000, 0x5000)) return jumps(is_m4() ? 1 + REFILL : 4); /* BL */
    if (MATCHES(0xfff0f300, 0xf3808000) && (is_m4() ? FIELD(10, 2) != 0 : FIELD(10, 2) == 2))
        return special_register(FIELD(0, 8), FIELD(16, 4), true);
    if (MATCHES(0xfffff000, 0xf3ef8000)) return special_register(FIELD(0, 8), FIELD(8, 4), false);
    if (MATCHES(0xffffffc0, 0xf3bf8f40) && FIELD(4, 2) != 3) return takes(is_m4() ? 1 : 4);
    if (!is_m4() || FIELD(14, 1)) return crashes(END_UNDEFINED); /* Unicorn's M4 would run BLX. */
    if (FIELD(12, 1)) return branches();
    if (FIELD(23, 3) != 7)
        return with(takes(1), MATCHES(0x043f2fff, 0) ? BRANCHES_HERE : BRANCHES, FIELD(22, 4));
    if (MATCHES(0xffffff00, 0xf3af8000)) return hint(FIELD(0, 8));
    return opcode == 0xf3bf8f2f ? takes(1) : crashes(END_UNDEFINED); /* CLREX */
}

static Thumb floating_point(uint32_t opcode) {
    if (!MATCHES(0x10000e00, 0x00000a00)) return crashes(END_UNDEFINED); /* another coprocessor */
    if (MATCHES(0xffe00000, 0xec400000)) return takes(2);                /* VMOV of two registers */
    if (MATCHES(0xfe000000, 0xec000000)) {
        /* Addressing modes that do not exist, whatever the alignment of the base. */
        if (MATCHES(0x01800000, 0) || MATCHES(0x01a00000, 0x01a00000)) return crashes(END_UNDEFINED);
        unsigned words = MATCHES(0x01200000, 0x01000000) ? 1 + FIELD(8, 1) : FIELD(0, 6);
        return aligned(FIELD(20, 1) ? takes(1 + words) : stores(1 + words), FIELD(16, 4));
    }
    if (MATCHES(0xffb00050, 0xee800000) || MATCHES(0xffbf00d0, 0xeeb100c0)) return takes(14);
    return takes(1);
}

static Thumb wide(uint32_t opcode) {
    bool load = FIELD(20, 1);
    if (MATCHES(0xf8008000, 0xf0008000)) return branch_or_system(opcode);
    if (!is_m4()) return crashes(END_UNDEFINED);
    if (MATCHES(0xfe400000, 0xe8000000)) {
        if (FIELD(23, 1) == FIELD(24, 1)) return crashes(END_UNDEFINED);
        return multiple(load, FIELD(16, 4), FIELD(0, 16));
    }
    if (MATCHES(0xfff000e0, 0xe8d00000)) return jumps(2 + REFILL);             /* TBB, TBH */
    /* Unicorn's M4 would run LDREXD and STREXD. */
    if (MATCHES(0xffe00000, 0xe8c00000) && FIELD(5, 3) != 2) return crashes(END_UNDEFINED);
    if (MATCHES(0xff600000, 0xe8400000)) return load ? takes(2) : stores(2);   /* exclusives */
    if (MATCHES(0xfe400000, 0xe8400000)) return aligned(load ? takes(3) : stores(3), FIELD(16, 4));
    /* Advanced SIMD, some of which Unicorn's M4 would run. */
    if (MATCHES(0xef000000, 0xef000000) || MATCHES(0xff100000, 0xf9000000)) return crashes(END_UNDEFINED);
    if (MATCHES(0xec000000, 0xec000000)) return floating_point(opcode);
    if (MATCHES(0xfe000000, 0xf8000000)) {
        if (!load && FIELD(16, 4) == PC) return crashes(END_UNDEFINED); /* Unicorn would store. */
        if (!load) return stores(FIELD(23, 1) || FIELD(11, 1) ? 1 : 2);
        if (FIELD(12, 4) != PC) return takes(2);
        return FIELD(21, 2) == 2 ? exchanges(2 + REFILL) : takes(1); /* or a preload */
    }
    if (MATCHES(0xfff000e0, 0xfb200000) && FIELD(12, 4) != PC) return with(takes(1), SUMS_PRODUCTS, 0);
    return takes(MATCHES(0xffd00000, 0xfb900000) ? DIVISION : 1);
}

/* Of a wide instruction. It errs towards true. Any write-back but a single transfer's is in words. */
static bool may_misalign_sp(uint32_t opcode) {
    if (MATCHES(0xf8008000, 0xf0008000)) return false; /* branches, and MRS and MSR, which refuse SP */
    if (MATCHES(0xfe400000, 0xe8000000)) return FIELD(SP, 1);
    if (MATCHES(0xfe8f0900, 0xf80d0900) && FIELD(0, 2)) return true;
    bool names_sp = FIELD(8, 4) == SP || FIELD(12, 4) == SP;
    /* A store-exclusive has its result in the lowest field, and a VMOV one in that of the base. */
    return names_sp || MATCHES(0xfff0000f, 0xe8c0000d) || MATCHES(0xffff0000, 0xec5d0000);
}

Thumb thumb_inspect(uint16_t first, uint16_t second) {
    bool is_wide = thumb_is_wide(first);
    Thumb thumb = is_wide ? wide((uint32_t)first << 16 | second) : narrow(first);
    thumb.size = is_wide ? 4 : 2;
    thumb.may_spin |= thumb.kind == BRANCHES;
    if (is_wide) thumb.may_write_sp = may_misalign_sp((uint32_t)first << 16 | second);
    return thumb;
}

uint32_t thumb_condition_bit(uint16_t first) {
    if (thumb_is_wide(first)) return 1 << 6;
    return first >> 12 == 0xb ? 1 << 11 : 1 << 8;
}

bool thumb_condition_holds(unsigned condition, uint32_t xpsr) {
    bool n = xpsr >> 31, z = xpsr >> 30 & 1, c = xpsr >> 29 & 1, v = xpsr >> 28 & 1;
    bool even[] = {z, c, n, v, c && !z, n == v, n == v && !z, true};
    return even[condition >> 1] != (condition & 1);
}
