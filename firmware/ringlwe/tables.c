#include "tables.h"

const uint16_t a[DEGREE] ROM = {UNIFORM};
const uint16_t twist[DEGREE] ROM = {TWIST};
const uint16_t untwist[DEGREE] ROM = {UNTWIST};
const uint16_t forward_twiddles[DEGREE / 2] ROM = {TWIDDLES};
const uint16_t inverse_twiddles[DEGREE / 2] ROM = {INVERSE_TWIDDLES};
