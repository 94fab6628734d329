/* The walk of Knuth and Yao, with the look-up tables and the byte-wise scan of Liu 2015.
 *
 * A walk starts with a fresh random byte and takes a bit for each level, lowest first. */
#ifndef KNUTH_YAO_H
#define KNUTH_YAO_H

#include <stdint.h>

#define UNFINISHED 0x80

/* In flash. For each first byte: the magnitude, or UNFINISHED plus the distance at level 8. */
extern const uint8_t first_levels[256];

/* The magnitude, for an entry that is UNFINISHED. Draws the further bytes. Not constant time. */
uint8_t finish_walk(uint8_t entry);

#endif
