/* Repeats the golden run in the way that other fault simulators use Unicorn: the default TLB, RAM
 * mapped RWX, a count and no hooks. It serves Cortex-M and RISC-V. */
#include <unicorn/unicorn.h>

#include "../emulator/reference/native/unicorn_model.h"
#include "baseline_timing.h"

enum { ARM_SP = 13, ARM_LR, ARM_PC, RISCV_PC = 32 }; /* their places in job.registers */
enum { PAGE_SIZE = 0x1000 };

static uc_engine *uc;
static bool is_riscv;

/* Sets the general registers, and returns the address at which Unicorn must start. */
static uint32_t set_registers(void) {
    const uint32_t *registers = job.registers.items;
    if (is_riscv) {
        for (int i = 1; i < RISCV_PC; i++) uc_reg_write(uc, UC_RISCV_REG_X0 + i, &registers[i]);
        return registers[RISCV_PC];
    }
    for (int i = 0; i < ARM_SP; i++) uc_reg_write(uc, UC_ARM_REG_R0 + i, &registers[i]);
    uc_reg_write(uc, UC_ARM_REG_SP, &registers[ARM_SP]);
    uc_reg_write(uc, UC_ARM_REG_LR, &registers[ARM_LR]);
    return registers[ARM_PC] | 1;
}

static void run(void) {
    Span ram = job.regions.items[0];
    uint32_t pc;
    uc_mem_write(uc, ram.address, job.ram.items, ram.size);
    require(!uc_emu_start(uc, set_registers(), job.return_address, 0, job.budget), "the run");
    uc_reg_read(uc, is_riscv ? UC_RISCV_REG_PC : UC_ARM_REG_PC, &pc);
    require(pc == job.return_address, "returning");
}

static uint8_t read_byte(uint32_t address) {
    uint8_t byte;
    require(!uc_mem_read(uc, address, &byte, 1), "reading an output");
    return byte;
}

int main(int count, char **arguments) {
    require(count == 2, "reading the family, which is the only argument");
    is_riscv = !strcmp(arguments[1], "riscv");
    job_read();
    Span ram = job.regions.items[0];
    if (is_riscv) require(!uc_open(UC_ARCH_RISCV, UC_MODE_RISCV32, &uc), "uc_open");
    else require(!uc_open(UC_ARCH_ARM, UC_MODE_THUMB, &uc), "uc_open");
    uc_ctl_set_cpu_model(uc, is_riscv ? UC_CPU_RISCV32_SIFIVE_E31 : unicorn_model());
    uc_mem_map_ptr(uc, job.flash_starts.items[0], job.flash.count, UC_PROT_ALL, job.flash.items);
    uc_mem_map(uc, ram.address, ram.size, UC_PROT_ALL);
    /* Unicorn translates the code at the return address. This fails if that is already mapped. */
    uc_mem_map(uc, job.return_address & -PAGE_SIZE, PAGE_SIZE, UC_PROT_ALL);
    report(run, read_byte);
    return 0;
}
