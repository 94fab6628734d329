/* The entries, which C calls as void f(void). docs/hardened.md has their arguments.
 *
 * An input is copied before anything else is written, as one stray write could until then
 * destroy both seeds. */
    .file "operations.S"
#include "steps.h"

.macro run_lanes operation
    run \operation\()_first
    run \operation\()_second
    run \operation\()_third
.endm

/* Leaves nothing but the key, the first bank's inputs, and the outputs. It is no routine: a wild
 * return could enter that, and then go on to the lanes with their seeds wiped. */
.macro wipe
    .set .Lwiped, 0
    .rept WORK / WIPED_AT_ONCE
    clear new_c1+.Lwiped, WIPED_AT_ONCE
    .set .Lwiped, .Lwiped + WIPED_AT_ONCE
    .endr
    .irp bank, BANK, 2*BANK
    clear message+\bank, 3*PACKED+CIPHERTEXT
    .endr
    .irp bank, 0, BANK, 2*BANK
    clear kept+\bank, CIPHERTEXT
    .endr
.endm

/* For provisioning. It has no defence against faults. */
operation store_key
    spread a, KEY
end_operation store_key

operation keygen
    /* A fault on the stack can turn any return into the last one, or lead straight to the vote.
     * The stored key, and what that vote would give, must by then be secret. */
    .irp preset, sk, c2, kept+DEGREE
    store_inline \preset, coins, PACKED
    .endr
    spread coins, PACKED
    spread more_coins, PACKED
    run_lanes keygen
    /* pk is written last, over any secret that has strayed there. */
    .irp bank, 2*BANK, BANK, 0
    vote sk+\bank, c2, kept+DEGREE, new_c2, 2*PACKED
    .endr
    .irp bank, 2*BANK, BANK, 0
    vote pk+\bank, c1, kept, new_c1, DEGREE
    .endr
    clear c1, NEW_KEY
    wipe
end_operation keygen

operation encrypt
    spread message, PACKED
    spread coins, PACKED
    spread more_coins, PACKED
    run_lanes encrypt
    vote c1, c1, kept, new_c1, CIPHERTEXT
    wipe
end_operation encrypt

operation decrypt
    spread c1, CIPHERTEXT
    clear decrypted, PACKED
    run_lanes decrypt
    run release
    wipe
end_operation decrypt
