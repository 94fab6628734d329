#include "baseline_timing.h"

#include <stdio.h>
#include <time.h>

enum { ROUNDS = 3, ROUND_CLOCKS = CLOCKS_PER_SEC / 4 };

void report(void (*run)(void), uint8_t (*read_byte)(uint32_t address)) {
    double best = 0;
    run();
    for (int round = 0; round < ROUNDS; round++) {
        clock_t began = clock(), spent;
        unsigned runs = 0;
        do run(), runs++;
        while ((spent = clock() - began) < ROUND_CLOCKS);
        double each = (double)spent / CLOCKS_PER_SEC / runs;
        if (round == 0 || each < best) best = each;
    }
    printf("%.9f ", best);
    EACH(output, job.outputs)
        for (uint32_t i = 0; i < output->size; i++) printf("%02x", read_byte(output->address + i));
    printf("\n");
}
