#include "ringlwe/sample.h"

#include "ringlwe/generator.h"
#include "ringlwe/knuth_yao.h"
#include "ringlwe/rom.h"
#include "ringlwe_tables.h"

void sample_gaussian(uint16_t *v, unsigned count) {
    for (count /= 8; count; count--) {
        uint8_t signs = generator_byte();
        for (uint8_t k = 0; k < 8; k++, signs >>= 1) {
            uint8_t magnitude = rom_byte(&first_levels[generator_byte()]);
            if (magnitude & UNFINISHED) {
                magnitude = finish_walk(magnitude);
            }
            *v++ = signs & 1 && magnitude ? Q - magnitude : magnitude;
        }
    }
}
