/* v = the XOR of a draw from each seed. Their tags differ, so that equal seeds do not cancel. */
    .file "draw.S"
#include "steps.h"

routine draw
    fetch v, coins, PACKED
    hash_f v, TAG_FIRST_DRAW, v
    fetch hashed, more_coins, PACKED
    hash_f hashed, TAG_SECOND_DRAW, hashed
    xor v, hashed, PACKED
end_routine draw
