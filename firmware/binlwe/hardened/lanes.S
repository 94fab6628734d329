/* The three turns of an operation. Their results end up in `first`, `second` and `result`.
 *
 * No one routine has all three, as its call could be skipped. A faulty lane may also write over an
 * earlier result, so each of those is kept three times. */
    .file "lanes.S"
#include "steps.h"

.macro lanes operation, first, second, result, size
routine \operation\()_first
    run \operation\()_lane
    store \first, \result, \size
end_routine \operation\()_first

routine \operation\()_second
    run \operation\()_lane
    store \second, \result, \size
end_routine \operation\()_second

routine \operation\()_third
    run \operation\()_lane
    fetch \first, \first, \size
    fetch \second, \second, \size
end_routine \operation\()_third
.endm

#include "results.h"
