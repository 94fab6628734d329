"""Generates C programs whose branches, loops and addresses depend on their data.

A program is a series of stages, each of which updates the words `a`, `b` and `c` and some arrays.
`main` runs the stages in turn until it has run as many as the variable `length` says.
"""

import re

PRELUDE = """#include <stdint.h>
#define NOINLINE __attribute__((noinline))
#ifdef __AVR__
#define IN_FLASH const __flash
#else
#define IN_FLASH const
#endif
#define BITS (8 * sizeof(word))
#define ROTATE(x, n) ((word)(x) >> (n) % BITS | (word)(x) << -(word)(n) % BITS)
#define REGISTER(offset) (*(volatile word *)(IO + (offset)))
typedef unsigned word;
typedef struct __attribute__((packed)) { uint32_t wide; uint16_t half; } unaligned;

uint8_t in[32];
uint16_t length;
struct { word state[3], ticks; uint8_t bytes[32]; int16_t halves[16]; uint32_t words[8]; } out;
#define bytes out.bytes
#define halves out.halves
#define words out.words

NOINLINE void alarm(void) { for (;;) __asm__ volatile("nop"); }
NOINLINE int another_stage(void) { return length--; }
void random_bytes(uint8_t *to, word count);
"""

# In a template, <e> is a random expression, <?> a condition, <s> a simple statement, <S> a nest of
# statements, and <m:n> a number from m up to but not including n.
OPERANDS = ["a", "b", "c"] * 3 + ["<1:256>u", "<256:65536>u", "in[<0:32>]", "(word)halves[<0:16>]"]
EXPRESSIONS = [
    *(f"(<e> {operator} <e>)" for operator in "++-^^&|*"),
    "(<e> << <1:8>)",
    "(<e> >> <1:8>)",
    "(word)((int)<e> >> <1:8>)",
    "ROTATE(<e>, <1:16>)",
    "(<e> >> (<v> & 7))",
    "~<e>",
    "(word)(int8_t)<e>",
    "(word)(<v> < <e>)",
    "(<?> ? <e> : <e>)",
    "(word)<table>[<v> >> <0:4> & 15]",
]
CONDITIONS = [
    "<v> >> <0:12> & 1",
    "<v> & <1:8>",
    "<v> < (<v> ^ <e>)",
    "(int)(<v> - <e>) < 0",
    "(int8_t)<v> >= (int8_t)bytes[<0:32>]",
    "(<v> & 255) < <60:200> && <v> & 2",
]
SIMPLE = [
    *["<v> += <e>;", "<v> ^= <e> >> 1;", "<v> -= <e>;"] * 2,
    "a += b, c ^= a, b = ROTATE(b, <1:8>) + c;",
    "bytes[<0:32>] ^= <e>;",
    "halves[<0:16>] += <e>;",
    "words[<0:8>] += <e>;",
]
NESTS = [
    "<s> <s>",
    "if (<?>) { <S> }",
    "if (<?>) { <S> } else { <S> }",
    "for (word n = <v> & 3; n--;) { <S> }",
    "<v> += helper<0:3>(<e>, <v>);",
]
TABLES = {
    f"{place}{bits}": f"{qualifier} {sign}int{bits}_t"
    for place, qualifier, sign in (("flash", "IN_FLASH", "u"), ("ram", "", ""))
    for bits in (8, 16, 32)
}
HELPERS = """
NOINLINE word helper0(word a, word b) { word c = a ^ <1:999>; <s> <s> return a + b + c; }
NOINLINE word helper1(word a, word b) {
    word c = b + <1:999>;
    if (<?>) return a ^ c;
    <s> if (<?>) return helper0(c, a);
    <s> return a - b + c;
}
NOINLINE word helper2(word a, word b) { return a & 3 ? helper2(a - 1, b * 5 + a) ^ a : b; }
word (*helpers[4])(word, word) = {helper0, helper1, helper2, helper1};
NOINLINE int compare(const uint8_t *x, const uint8_t *y) {
    for (word i = 0; i < 8; i++) if ((x[i] ^ y[i]) & 1) return x[i] > y[i] ? 1 : -1;
    return 0;
}
"""


def _repeated(body, most=7):
    """Return a loop whose count does not depend on data."""
    return f"for (word i = 0; i < <3:{most}>; i++) {{ {body} a += i; }}"


STAGES = {
    "short branches": _repeated("if (<?>) a += b; else a ^= c; if (<?>) c -= a; <s>", 10),
    "long branches": _repeated("if (<?>) { <s> <s> <s> <s> } else { <s> <s> <s> }", 5),
    "nested branches": _repeated("<S> <S>", 5),
    "early exits": _repeated(
        """c += compare(bytes + (a & 15), in + i); <s> if ((a & 15) == 1) break;
        if (<?>) continue;
        <s> if ((b & 31) == 2) return;"""
    ),
    "loops on data": """for (word n = a & 7; n--;) { <s> }
        for (word x = b & 255; x; x &= x - 1) c += x;
        do { <s> } while (++turns < 6 && (<?>));""",
    "rejection sampling": """for (word n = 0; n < <4:9> && turns < 24; turns++) {
        a = a * 5 + in[turns] + (b >> 3); b += a >> 2;
        if ((a & 255) < <130:220>) halves[n++] = a;
    }""",
    "tables": _repeated(" ".join(f"<v> += {name}[<v> >> <0:4> & 15];" for name in TABLES), 5),
    "indexed stores": _repeated(
        """bytes[a & 31] = b; halves[b >> 2 & 15] += c; words[c >> 1 & 7] ^= a;
        <ram>[b & 15] = <e>; b += bytes[c & 31]; c ^= halves[a >> 3 & 15] + words[b & 7];"""
    ),
    "unaligned accesses": _repeated(
        """unaligned *p = (unaligned *)(bytes + (a & 15)), *q = (unaligned *)(bytes + <0:12> + i);
        b += p->wide; q->half += b; c ^= q->wide >> 7; p->wide = q->half + c;""",
        5,
    ),
    "switch": _repeated(
        "switch (<v> >> <0:4> & 15) {"
        + "".join(f"case {n}: <s> {'break;' * (n % 4 != 2)}" for n in range(11))
        + "default: <s> } b += a >> 1;"
    ),
    "function pointers": _repeated("b += helpers[a >> <0:4> & 3](b, c); a ^= b;", 5),
    "long multiplication": """uint64_t carry = a; int64_t sum = 0;
        for (word i = 0; i < (BITS == 16 ? 1 : <2:6>); i++) {
            carry += (uint64_t)words[i] * (words[7 - i] | b) + words[i + 1];
            words[i] = carry, carry >>= 32, sum += (int64_t)(int32_t)words[i] * (int)c;
        }
        if (carry & 1 || sum < 0) for (word i = 0; i < 4; i++) words[i] -= flash32[i];
        b += carry, c ^= sum >> 29;""",
    "division": """a += b / (c & 255 | 1); <s> c ^= (int)a % (int)((b & 63) + 2);
        if (b & 7) b += (int)c / (int)(b & 7);""",
    "leading zeros": _repeated(
        "word x = a >> (b & 7) | 1, n = __builtin_clz(x); b += x << n; if (n > 3) c ^= n; a += b;",
        5,
    ),
    "arrays": """int16_t local[8];
        for (word i = 0; i < 8; i++) local[i] = halves[i] * (int8_t)bytes[2 * i + 1] + a;
        for (word i = 0; i < 7; i++) {
            int16_t x = local[i], y = local[i + 1];
            if (x > y) local[i] = y, local[i + 1] = x;
            halves[i + 8] += local[i], bytes[i] -= y >> 3;
        }
        b += local[c & 7];""",
    "redundant check": "volatile word copy = a; b += helper0(b, c); if (copy != a) alarm();",
}
FLOATING_POINT = "REAL x = (int)a, y = (b & 1023) + 1;" + _repeated(
    """x = x / y + halves[i] * (REAL)0.<1:99>; if (x < y) y += __builtin_fabsf(x); else x -= y * 3;
    c += (int)(x / 4);"""
)
PERIPHERALS = [
    "REGISTER(0) = a; <s> b += REGISTER(0) + REGISTER(4); if (<?>) c ^= REGISTER(0);",
    "do b += REGISTER(8); while (b & 1 && ++turns < 5); <s> if (<?>) a ^= REGISTER(8);",
    "random_bytes(bytes + (a & 15), <1:6>); <s>",
]

_TICK = "out.ticks = out.ticks * 3 + bytes[<0:32>];"
INTERRUPTS = {
    "arm": f"""void tick(void) {{ {_TICK} }}
        void main(void);
        __attribute__((section(".vectors"))) void *const vectors[16] = {{
            (void *)0x20001000, main, [15] = tick}};
        static void enable_interrupt(void) {{
            volatile word *systick = (word *)0xe000e010;
            systick[1] = <700:3000>, systick[0] = 3;
        }}""",
    "riscv": f"""#define TIMER ((volatile word *)0xffffff90)
        __attribute__((interrupt, aligned(4))) void tick(void) {{
            TIMER[2] = TIMER[0] + <700:3000>; {_TICK}
        }}
        static void enable_interrupt(void) {{
            TIMER[2] = TIMER[0] + <300:900>, TIMER[3] = 0;
            __asm__ volatile("csrw mtvec, %0; csrw mie, %1; csrsi mstatus, 8"::"r"(tick), "r"(128));
        }}""",
    "avr": f"""__attribute__((signal)) void __vector_1(void) {{ {_TICK} }}
        __asm__(".pushsection .vectors, \\"ax\\"\\n jmp main\\n jmp __vector_1\\n .popsection");
        static void enable_interrupt(void) {{ __asm__ volatile("sei"); }}""",
}
_STUB = {"arm": ".thumb_func\\n random_bytes: bx lr"}


def _filled(template, rng, depth=0):
    """Replace each placeholder at random. Expressions and statements nest two levels deep."""
    choices = {
        "v": "abc",
        "e": EXPRESSIONS if depth < 2 and rng.random() < 0.8 else OPERANDS,
        "?": CONDITIONS,
        "s": SIMPLE,
        "S": NESTS if depth < 2 else SIMPLE,
        "table": list(TABLES),
        "ram": [name for name in TABLES if name.startswith("ram")],
    }

    def fill(match):
        if match[1] not in choices:
            return str(rng.randrange(*map(int, match[1].split(":"))))
        chosen = rng.choice(choices[match[1]])
        return _filled(chosen, rng, 0 if choices[match[1]] is SIMPLE else depth + 1)

    return re.sub(r"<([vesS?]|table|ram|\d+:\d+)>", fill, template)


def source(rng, family, stages, has_interrupt):
    """Return a program that runs these stage templates. It needs the macros IO and REAL."""
    stub = _STUB.get(family, "random_bytes: ret")
    parts = [PRELUDE, f'__asm__(".text\\n .balign 2\\n {stub}");']
    for name, kind in TABLES.items():
        bits = int(re.search(r"\d+", name)[0])
        values = ", ".join(hex(rng.getrandbits(bits)) for _ in range(16))
        parts.append(f"{kind} {name}[16] = {{{values}}};")
    parts += [HELPERS, INTERRUPTS[family] if has_interrupt else "#define enable_interrupt()"]
    calls = ""
    for number, stage in enumerate(stages):
        inlining = rng.choice(["NOINLINE", "NOINLINE", ""])
        parts.append(f"""static {inlining} void stage{number}(void) {{
            word a = out.state[0], b = out.state[1], c = out.state[2], turns = 0;
            {stage}
            out.state[0] += b ^ c >> 3, out.state[1] ^= c + in[<0:32>], out.state[2] += a;
        }}""")
        calls += f"stage{number}(); if (!another_stage()) return;\n"
    parts.append(f"""void main(void) {{
        for (word i = 0; i < 8; i++) words[i] = halves[2 * i] = bytes[4 * i] = in[i] * 0x9e37u;
        for (word i = 0; i < 3; i++) out.state[i] = in[8 + i] * (word)0x9e3779b1 + in[11 + i];
        enable_interrupt();
        for (;;) {{ {calls} }}
    }}""")
    return _filled("\n".join(parts), rng)
