//! Machine and user mode: traps, interrupts, MRET and WFI.
//!
//! Section numbers in this module refer to the privileged manual.

mod clocks;
mod csr;
mod pmp;

use faultlab_machine::exception::{Context, Fault, System, Usage, Vigilance};
use faultlab_machine::machine::Machine;
use faultlab_machine::peripheral::Peripheral;
use faultlab_uop::{End, Position, Profile, Slot, SlotSet, Uop};

use crate::encoding::{ECALL, MRET, WFI, Word};
use crate::profile::{Cycles, Features};
use clocks::{Alarm, Counters, Timer};

// These four registers only hold data. They follow the slots of x0 to x31.
const MSCRATCH: Slot = 32;
const MEPC: Slot = 33;
const MCAUSE: Slot = 34;
pub(crate) const MTVAL: Slot = 35;

// The slots from here on steer the core, so they are its control slots.
const MSTATUS: Slot = 36;
const MIE: Slot = 37;
const MTVEC: Slot = 38;
const MCOUNTEREN: Slot = 39;
/// 1 once the firmware has written mtvec.
const WROTE_MTVEC: Slot = 40;
/// 1 in user mode.
const IN_USER_MODE: Slot = 41;
/// The bits of mip that the campaign has raised. Each is cleared when its handler is entered.
const RAISED: Slot = 42;
const PMPCFG0: Slot = 43;
const PMPADDR0: Slot = PMPCFG0 + 4;
/// 1 between a WFI and the sleep that follows it. The slots before this one are saved.
const SLEEPS: Slot = PMPADDR0 + 16;

/// The fields of mstatus (3.1.6).
mod status {
    pub const MIE: u32 = 1 << 3;
    pub const MPIE: u32 = 1 << 7;
    pub const MPP: u32 = 3 << 11;
    pub const MPRV: u32 = 1 << 17;
    pub const TW: u32 = 1 << 21;
}

/// The values of mcause (table 3.6).
mod cause {
    pub const FETCH_ACCESS: u32 = 1;
    pub const ILLEGAL_INSTRUCTION: u32 = 2;
    pub const BREAKPOINT: u32 = 3;
    pub const LOAD_MISALIGNED: u32 = 4;
    pub const LOAD_ACCESS: u32 = 5;
    pub const STORE_MISALIGNED: u32 = 6;
    pub const STORE_ACCESS: u32 = 7;
    pub const USER_ECALL: u32 = 8;
    pub const MACHINE_ECALL: u32 = 11;
    pub const INTERRUPT: u32 = 1 << 31;
}

const TIMER_INTERRUPT: u32 = 1 << 7;
/// The encodings of a jump to itself, with and without compression.
const IDLE_LOOPS: [&[u8]; 2] = [&[0x01, 0xa0], &[0x6f, 0, 0, 0]];

/// What the chip file and the image contribute.
pub struct Setup {
    /// The addresses of mtime and mtimecmp, if the chip has the timer.
    pub timer: Option<(u32, u32)>,
    /// The value of mtvec until the firmware writes it, if the image begins with a vector table.
    pub initial_mtvec: Option<u32>,
}

pub struct Privileged {
    has: Features,
    cycles: Cycles,
    setup: Setup,
}

/// Reads a control slot.
fn get(machine: &Machine, slot: Slot) -> u32 {
    machine.slots[usize::from(slot)]
}

/// Returns the interrupts that the core would take now (3.1.6.1).
fn unmasked(machine: &Machine) -> u32 {
    let is_on = get(machine, IN_USER_MODE) != 0 || get(machine, MSTATUS) & status::MIE != 0;
    if is_on { get(machine, MIE) } else { 0 }
}

/// Returns mip.
fn pending(machine: &Machine, now: u64) -> u32 {
    let expired = machine.peripherals.find::<Timer>().is_some_and(|timer| timer.has_expired(now));
    get(machine, RAISED) | if expired { TIMER_INTERRUPT } else { 0 }
}

/// Returns the cycle at which the timer will interrupt, if `enabled` has its bit.
fn timer_deadline(machine: &Machine, enabled: u32) -> Option<u64> {
    let timer = machine.peripherals.find::<Timer>().filter(|_| enabled & TIMER_INTERRUPT != 0)?;
    timer.expiry(machine.cycles)
}

impl Privileged {
    pub fn new(profile: &Profile, setup: Setup) -> Self {
        Self { has: Features::of(profile), cycles: Cycles::of(profile), setup }
    }

    fn mtvec(&self, machine: &Machine) -> Option<u32> {
        (get(machine, WROTE_MTVEC) != 0).then(|| get(machine, MTVEC)).or(self.setup.initial_mtvec)
    }

    /// Returns the address of a trap's handler (3.1.7), or `None` if the run should end instead.
    fn handler(&self, machine: &Machine, mcause: u32) -> Option<u32> {
        let (program, mtvec) = (machine.program, self.mtvec(machine)?);
        let is_vectored = mtvec & 1 != 0 && mcause & cause::INTERRUPT != 0;
        let entry = (mtvec & !3).wrapping_add(if is_vectored { mcause << 2 } else { 0 });
        let idles = |code: &&[u8]| program.map.flash_bytes(entry, code.len()) == Some(code);
        let is_useful = holds_code(machine, entry) && !IDLE_LOOPS.iter().any(idles);
        (is_useful || program.stop_at(entry).is_some()).then_some(entry)
    }

    /// Saves the state for a trap at `context.pc`, except for mtval, and returns the handler's
    /// address. With no handler, the run ends with `end`.
    fn enter(&self, context: &mut Context, mcause: u32, end: End) -> Result<u32, End> {
        if !context.machine.bus.changed_code.is_empty() && self.mtvec(context.machine).is_some() {
            // Whether the handler is an idle loop may have changed.
            return Err(End::Fallback);
        }
        let entry = self.handler(context.machine, mcause).ok_or(end)?;
        let (old, from_user) = (context.peek(MSTATUS), context.peek(IN_USER_MODE) != 0);
        let changes_access = from_user || old & status::MPRV != 0;
        if entry == context.pc && mcause & cause::INTERRUPT == 0 && !changes_access {
            // The handler's first instruction would trap for ever.
            return Err(End::Lockup);
        }
        let previous = (old & status::MIE) << 4 | if from_user { 0 } else { status::MPP };
        context.set(MSTATUS, old & (status::MPRV | status::TW) | previous);
        context.set(IN_USER_MODE, 0);
        context.set(MEPC, context.pc);
        context.set(MCAUSE, mcause);
        Ok(entry)
    }

    fn jump_to_handler(&self, context: &mut Context, pc: u32) {
        context.jump(Position { pc, mode: 0 }, self.cycles.jump);
    }

    /// Runs ECALL, MRET, WFI or a CSR access. A jump's target goes to `uop.dst`.
    fn run(&self, context: &mut Context, uop: Uop) -> Result<(), End> {
        let (old, in_user_mode) = (context.peek(MSTATUS), context.peek(IN_USER_MODE) != 0);
        match uop.imm {
            ECALL => {
                let mcause = if in_user_mode { cause::USER_ECALL } else { cause::MACHINE_ECALL };
                let entry = self.enter(context, mcause, End::Trap)?;
                context.set(MTVAL, 0);
                context.set(uop.dst, entry);
            }
            MRET if in_user_mode => return Err(End::Undefined),
            MRET => {
                let to_user = old & status::MPP == 0;
                let kept = old & (status::TW | if to_user { 0 } else { status::MPRV });
                context.set(MSTATUS, kept | status::MPIE | (old & status::MPIE) >> 4);
                context.set(IN_USER_MODE, to_user.into());
                context.copy(uop.dst, MEPC);
                context.record_return();
            }
            WFI if in_user_mode && old & status::TW != 0 => return Err(End::Undefined),
            WFI => context.set(SLEEPS, 1),
            word => self.access_csr(context, Word(word), uop)?,
        }
        Ok(())
    }
}

fn holds_code(machine: &Machine, address: u32) -> bool {
    let map = &machine.program.map;
    map.flash_bytes(address, 2).is_some() || map.true_ram_offset(address, 2).is_some()
}

impl System for Privileged {
    fn peripherals(&self) -> Vec<Box<dyn Peripheral>> {
        let mut all: Vec<Box<dyn Peripheral>> = vec![Box::new(Counters::default())];
        if let Some((mtime, mtimecmp)) = self.setup.timer {
            all.push(Box::new(Timer::at(mtime, mtimecmp)));
            all.push(Box::new(Alarm::default()));
        }
        all
    }

    fn control_slots(&self) -> SlotSet {
        SlotSet::range(MSTATUS, SLEEPS + 1)
    }

    fn take_fault(&self, context: &mut Context, fault: Fault) -> Result<(), End> {
        let (pc, loads) = (context.pc, fault.usage == Usage::Load);
        let (mcause, mtval) = match (fault.cause, fault.usage) {
            (End::Fetch, _) | (End::Protection, Usage::Fetch) => {
                let machine = &*context.machine;
                let has_half = holds_code(machine, pc) && pmp::allows(machine, Usage::Fetch, pc, 2);
                (cause::FETCH_ACCESS, Some(if has_half { pc.wrapping_add(2) } else { pc }))
            }
            (End::Unaligned, _) if loads => (cause::LOAD_MISALIGNED, Some(fault.address)),
            (End::Unaligned, _) => (cause::STORE_MISALIGNED, Some(fault.address)),
            (End::Read | End::Protection, Usage::Load) => (cause::LOAD_ACCESS, Some(fault.address)),
            (End::Write | End::Protection, _) => (cause::STORE_ACCESS, Some(fault.address)),
            // An ECALL only comes here if it has no handler, and then neither has a breakpoint.
            (End::Trap, _) => (cause::BREAKPOINT, Some(0)),
            // The instruction has put its own encoding into mtval.
            (End::Undefined, _) => (cause::ILLEGAL_INSTRUCTION, None),
            (other, _) => return Err(other),
        };
        let entry = self.enter(context, mcause, fault.cause)?;
        if let Some(value) = mtval {
            context.set(MTVAL, value);
        }
        self.jump_to_handler(context, entry);
        Ok(())
    }

    fn execute(&self, context: &mut Context, uop: Uop) -> Result<(), End> {
        let result = self.run(context, uop);
        if result == Err(End::Undefined) {
            context.set(MTVAL, uop.imm);
        }
        if result.is_ok() && context.peek(MIE) & TIMER_INTERRUPT != 0 {
            // The instruction may have unmasked the timer, or may sleep until it expires.
            context.consult::<Timer>();
        }
        result
    }

    fn attend(&self, context: &mut Context) -> Result<Vigilance, End> {
        if context.peek(SLEEPS) != 0 {
            // WFI wakes for an enabled interrupt even while mstatus masks it (3.3.3).
            context.set(SLEEPS, 0);
            let enabled = context.peek(MIE);
            if pending(context.machine, context.machine.cycles) & enabled == 0 {
                context.sleep(timer_deadline(context.machine, enabled));
            }
        }
        let due = pending(context.machine, context.machine.cycles) & unmasked(context.machine);
        // The platform's interrupts come first, then the external, software and timer ones (3.1.9).
        if let Some(number) = (16..32).chain([11, 3, 7]).find(|number| due >> number & 1 != 0) {
            let entry = self.enter(context, cause::INTERRUPT | number, End::Trap)?;
            let raised = context.peek(RAISED);
            context.set(RAISED, raised & !(1 << number));
            context.set(MTVAL, 0);
            self.jump_to_handler(context, entry);
        }
        if self.setup.timer.is_some() {
            context.state::<Alarm>().due =
                timer_deadline(context.machine, unmasked(context.machine));
        }
        Ok(Vigilance { protects: pmp::is_active(context.machine), every_step: false })
    }

    fn check(&self, machine: &Machine, usage: Usage, address: u32, width: usize) -> Option<End> {
        let allows =
            |offset, width| pmp::allows(machine, usage, address.wrapping_add(offset), width);
        let is_allowed = match usage {
            Usage::Load | Usage::Store => allows(0, width),
            // Each half of an instruction is fetched by itself.
            Usage::Fetch => allows(0, 2) && (width < 4 || allows(2, 2)),
            _ => true,
        };
        (!is_allowed).then_some(End::Protection)
    }

    fn permission_bounds(&self, machine: &Machine) -> Vec<u64> {
        pmp::bounds(machine)
    }

    fn permits_range_at(&self, machine: &Machine, usage: Usage, address: u32) -> bool {
        pmp::allows(machine, usage, address, 1)
    }

    fn expects_interrupt(&self, machine: &Machine) -> bool {
        timer_deadline(machine, unmasked(machine)).is_some()
    }

    fn raise(&self, context: &mut Context, number: u32) {
        let raised = context.peek(RAISED);
        context.set(RAISED, raised | 1u32.checked_shl(number).unwrap_or(0));
    }

    fn save(&self, machine: &Machine) -> Vec<u32> {
        let registers = (MSCRATCH..SLEEPS).map(|slot| get(machine, slot));
        registers.chain(clocks::save(machine)).collect()
    }

    fn restore(&self, machine: &mut Machine, words: &[u32]) {
        let (registers, rest) = words.split_at(usize::from(SLEEPS - MSCRATCH));
        machine.slots[usize::from(MSCRATCH)..usize::from(SLEEPS)].copy_from_slice(registers);
        clocks::restore(machine, rest);
    }
}
