/* Repeats the golden run on a bare simavr core. */
#include <simavr/sim_avr.h>
#include <simavr/sim_core.h>
#include <string.h>

#include "baseline_timing.h"

enum { SP = 32, PC = 33 }; /* their places in job.registers, after r0 to r31 */

static avr_t avr = {.mmcu = "bare", .ioend = 0xff, .vector_size = 4, .rampz = 0x5b};

static void run(void) {
    Span ram = job.regions.items[0];
    memcpy(avr.data + ram.address, job.ram.items, ram.size);
    for (int i = 0; i < SP; i++) avr.data[i] = job.registers.items[i];
    avr.data[R_SPL] = job.registers.items[SP];
    avr.data[R_SPH] = job.registers.items[SP] >> 8;
    avr.pc = job.registers.items[PC];
    for (uint32_t steps = 0; avr.pc != job.return_address && steps < job.budget; steps++)
        avr.pc = avr_run_one(&avr);
    require(avr.pc == job.return_address, "returning");
}

static uint8_t read_byte(uint32_t address) { return avr.data[address]; }

int main(void) {
    job_read();
    avr.ramend = job.regions.items[0].address + job.regions.items[0].size - 1;
    avr.flashend = job.flash.count - 1;
    require(!avr_init(&avr), "avr_init");
    memcpy(avr.flash, job.flash.items, job.flash.count);
    report(run, read_byte);
    return 0;
}
