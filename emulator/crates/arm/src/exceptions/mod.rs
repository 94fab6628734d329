//! The exception model of ARMv6-M and ARMv7-M (B1.5), with the System Control Space (B3).
//! The modules `armv8m_*`, `attribution`, `banks` and `security` add ARMv8-M and TrustZone.

mod armv8m_frames;
mod armv8m_registers;
mod armv8m_special;
mod attribution;
mod banks;
mod frames;
mod mpu;
mod registers;
mod security;
pub(crate) mod special;
mod state;
mod systick;

use faultlab_machine::exception::{Context, Fault, System, Usage, Vigilance};
use faultlab_machine::machine::Machine;
use faultlab_machine::peripheral::Peripheral;
use faultlab_machine::peripheral::region::ReadOnlyRegion;
use faultlab_uop::{End, Op, Profile, SlotSet, Uop};

use super::armv8m::{FNC_RETURN, IS_NON_SECURE, STACK_LIMIT};
use super::profile::{Cycles, Features};
use super::{BASEPRI, EXCHANGED, FAULTMASK, OTHER_SP, PRIMASK, SP};
pub use attribution::{Security, TrustZone};
use banks::NON_SECURE;
use registers::{Design, SystemControl};
use state::{Masks, Sleep, State, ccr, cfsr, number};

/// An interworking branch to this address or above is an exception return in Handler mode.
const FIRST_EXC_RETURN: u32 = 0xff00_0000;
/// The encoding of an instruction that branches to itself.
const BRANCH_TO_ITSELF: [u8; 2] = [0xfe, 0xe7];

/// What the chip, the image and the campaign contribute.
pub struct Setup {
    /// The image's vector table, if it has one.
    pub vector_table: Option<u32>,
    /// The start and the size of each range in which a handler may begin, in ascending order.
    pub handlers: Vec<(u32, u32)>,
    pub cpuid: u32,
    pub priority_bits: u32,
    /// `None` if the core has no TrustZone, or the firmware runs with it off.
    pub trustzone: Option<TrustZone>,
    /// The campaign's regions of plain memory, and its other regions. They hide system registers.
    pub io: Vec<(u32, u32)>,
    pub regions: Vec<ReadOnlyRegion>,
}

pub struct CortexM {
    has: Features,
    cycles: Cycles,
    setup: Setup,
}

fn state<'c>(context: &'c mut Context) -> &'c mut State {
    &mut context.state::<SystemControl>().state
}

fn state_of<'m>(machine: &'m Machine) -> &'m State {
    &machine.peripherals.find::<SystemControl>().expect("the system has added it").state
}

fn masks_of(machine: &Machine) -> Masks {
    Masks::new([PRIMASK, BASEPRI, FAULTMASK].map(|slot| machine.slots[usize::from(slot)]))
}

/// Reads the masks in order to decide something.
fn masks(context: &mut Context) -> Masks {
    Masks::new([PRIMASK, BASEPRI, FAULTMASK].map(|slot| context.value(slot)))
}

/// Returns the pending exception that can preempt now. The masks matter only if one is pending.
fn due_exception(context: &mut Context) -> Option<usize> {
    state(context).highest_pending()?;
    let masks = masks(context);
    state(context).due_exception(masks)
}

impl CortexM {
    pub fn new(profile: &Profile, setup: Setup) -> Self {
        Self { has: Features::of(profile), cycles: Cycles::of(profile), setup }
    }

    /// Returns the vector of an exception, or `None` if the run should end instead of taking it.
    fn vector(&self, context: &mut Context, exception: usize) -> Option<u32> {
        let current = state(context);
        let (secure, offset) =
            (current.targets_secure(exception), 4 * (exception % NON_SECURE) as u32);
        let word = if secure {
            let table = current.vector_table_in(secure).or(self.setup.vector_table)?;
            context.vector(table.wrapping_add(offset))?
        } else {
            // A non-secure vector that cannot be read counts as an invalid one.
            let slot = current.vector_table_in(secure).map(|table| table.wrapping_add(offset));
            let slot = slot.filter(|&slot| !self.is_secure_address(current, slot));
            slot.and_then(|slot| context.vector(slot)).unwrap_or(0)
        };
        let (entry, handlers) = (word ^ 1, &self.setup.handlers);
        let earlier = &handlers[..handlers.partition_point(|&(start, _)| start <= entry)];
        if word & 1 == 0 || earlier.last().is_none_or(|&(start, size)| entry - start >= size) {
            // The core faults on such a vector, which may bring it to the HardFault handler.
            let escalates = exception > number::HARD_FAULT;
            return (escalates && self.vector(context, number::HARD_FAULT).is_some())
                .then_some(word);
        }
        let program = context.machine.program;
        let spins = program.map.flash_bytes(entry, 2) == Some(&BRANCH_TO_ITSELF[..]);
        (!spins || program.stop_at(entry).is_some()).then_some(word)
    }

    /// Makes a synchronous exception pending, or a HardFault if it cannot be taken now (B1.5.4).
    /// Returns the exception that is pending. With no handler, the run ends with `cause`.
    fn pend_synchronous(
        &self,
        context: &mut Context,
        wanted: usize,
        cause: End,
    ) -> Result<usize, End> {
        let masks = masks(context);
        let current = state(context);
        let (priority, wanted) = (current.execution_priority(masks), current.instance(wanted));
        let is_allowed =
            current.kept.enabled.has(wanted) && current.group_priority(wanted) < priority;
        let taken = if is_allowed { wanted } else { number::HARD_FAULT };
        self.vector(context, taken).ok_or(cause)?;
        if taken == number::HARD_FAULT && priority < 0 {
            return Err(End::Lockup);
        }
        let current = state(context);
        if taken == number::HARD_FAULT {
            // Only a breakpoint asks for a HardFault directly.
            current.kept.hfsr |= if taken == wanted { state::DEBUG_EVENT } else { state::FORCED };
        }
        current.pend(taken);
        Ok(taken % NON_SECURE)
    }

    /// Raises the fault whose bit in the CFSR is `status`.
    fn pend_fault(&self, context: &mut Context, status: u32, cause: End) -> Result<(), End> {
        let wanted = match status.trailing_zeros() {
            0..8 => number::MEM_MANAGE,
            8..16 => number::BUS_FAULT,
            _ => number::USAGE_FAULT,
        };
        self.pend_synchronous(context, wanted, cause)?;
        state(context).kept.cfsr |= status;
        Ok(())
    }

    /// Sleeps as WFI or WFE does (B1.5.18 and B1.5.19).
    fn sleep(&self, context: &mut Context, kind: Sleep) {
        let masks = masks(context);
        let masks = Masks { primask: masks.primask && kind == Sleep::UntilEvent, ..masks };
        let current = state(context);
        let has_event = kind == Sleep::UntilEvent && current.kept.event != 0;
        if !has_event && current.due_exception(masks).is_none() {
            let signals =
                kind == Sleep::UntilEvent && current.signals_on_pend(current.tick_instance());
            let wakes = signals || current.can_preempt(current.tick_instance(), masks);
            let wake = current.next_tick_interrupt().filter(|_| wakes);
            context.sleep(wake);
        }
        if kind == Sleep::UntilEvent {
            state(context).kept.event = 0;
        }
    }
}

impl System for CortexM {
    fn peripherals(&self) -> Vec<Box<dyn Peripheral>> {
        vec![Box::new(SystemControl::new(Design::new(self.has, &self.setup)))]
    }

    fn control_slots(&self) -> SlotSet {
        [PRIMASK, BASEPRI, FAULTMASK, STACK_LIMIT, IS_NON_SECURE].into_iter().collect()
    }

    fn first_return_address(&self) -> u32 {
        if self.has_trustzone() { FNC_RETURN - 1 } else { FIRST_EXC_RETURN }
    }

    fn take_fault(&self, context: &mut Context, fault: Fault) -> Result<(), End> {
        let Fault { cause, op, usage, address } = fault;
        let is_execute_never = matches!(context.pc >> 29, 2 | 5..);
        if cause == End::Protection {
            if let Some(status) = self.violation_of_fault(context.machine, usage, address) {
                return self.pend_secure_fault(context, status, address);
            }
        }
        let status = match cause {
            // An SVC has found no handler.
            End::Trap | End::Lockup if op == Some(Op::System) => return Err(cause),
            End::Trap if op == Some(Op::CrashIf) => {
                return self.pend_synchronous(context, number::HARD_FAULT, cause).map(drop);
            }
            End::Trap => cfsr::DIVBYZERO,
            End::Fetch if context.pc & 1 != 0 => cfsr::INVSTATE,
            End::Fetch if is_execute_never => cfsr::IACCVIOL,
            End::Fetch => cfsr::IBUSERR,
            End::Protection if usage == Usage::Fetch => cfsr::IACCVIOL,
            End::Protection if !mpu::is_private_bus(address) => cfsr::DACCVIOL | cfsr::MMARVALID,
            End::Protection | End::Read | End::Write => cfsr::PRECISERR | cfsr::BFARVALID,
            End::Stack => cfsr::STKOF,
            End::Unaligned => cfsr::UNALIGNED,
            _ => cfsr::UNDEFINSTR,
        };
        let masks = masks_of(context.machine);
        let current = state(context);
        let is_ignored =
            current.kept.ccr & ccr::BFHFNMIGN != 0 && current.execution_priority(masks) < 0;
        if status & cfsr::PRECISERR != 0 && is_ignored {
            return Err(End::Unsupported);
        }
        self.pend_fault(context, status, cause)?;
        let kept = &mut state(context).kept;
        if status & cfsr::MMARVALID != 0 {
            kept.mmfar = address;
        } else if status & cfsr::BFARVALID != 0 {
            kept.bfar = address;
        }
        Ok(())
    }

    fn execute(&self, context: &mut Context, uop: Uop) -> Result<(), End> {
        self.run_operation(context, uop)
    }

    fn attend(&self, context: &mut Context) -> Result<Vigilance, End> {
        if state(context).requests_reset {
            return Err(End::Reset);
        }
        if state(context).is_unsupported {
            return Err(End::Unsupported);
        }
        let pc = context.pc;
        if pc >= self.first_return_address() {
            let exchanged = std::mem::take(&mut context.machine.slots[usize::from(EXCHANGED)]);
            if exchanged == pc && pc < FIRST_EXC_RETURN {
                self.return_from_call(context)?;
            } else if exchanged == pc && state(context).exception != 0 {
                self.return_from_exception(context, pc ^ 1)?;
            }
        }
        if let Some(kind) = state(context).sleep.take() {
            self.sleep(context, kind);
        }
        while let Some(exception) = due_exception(context) {
            self.enter_exception(context, exception)?;
        }
        if self.has.armv8m {
            self.publish_armv8m_state(context);
        }
        let current = state(context);
        let attributes = self.setup.trustzone.as_ref().is_some_and(|chip| chip.is_in_use(current));
        Ok(Vigilance { protects: current.protects() || attributes, every_step: false })
    }

    fn check(&self, machine: &Machine, usage: Usage, address: u32, width: usize) -> Option<End> {
        let current = state_of(machine);
        let traps = |bit| current.kept.ccr & bit != 0;
        match usage {
            Usage::DivideByZero => return traps(ccr::DIV_0_TRP).then_some(End::Trap),
            // Leaving the Thumb state faults before the fetch.
            Usage::Fetch if address & 1 != 0 => return None,
            Usage::Load | Usage::Store
                if traps(ccr::UNALIGN_TRP) && address as usize % width != 0 =>
            {
                return Some(End::Unaligned);
            }
            _ => {}
        }
        let allowed = self.allows(machine, current.is_privileged(), usage, address, width);
        (!allowed).then_some(End::Protection)
    }

    fn permission_bounds(&self, machine: &Machine) -> Vec<u64> {
        let kept = &state_of(machine).kept;
        let regions = kept.regions.iter().chain(&kept.armv8m.sau);
        let idau = self.setup.trustzone.iter().flat_map(|chip| &chip.idau);
        let idau =
            idau.flat_map(|&(start, size, _)| [start, start.wrapping_add(size)].map(u64::from));
        let programmed = regions.flat_map(|region| region.bounds(self.has.armv8m));
        programmed.chain(idau).chain(mpu::PRIVATE_BUS_BOUNDS).collect()
    }

    fn permits_range_at(&self, machine: &Machine, usage: Usage, address: u32) -> bool {
        let current = state_of(machine);
        // Unlike `check`, this refuses a secure gateway, and all of the private bus.
        !mpu::is_private_bus(address)
            && self.violation(current, usage, address).is_none()
            && current.permits(masks_of(machine), current.is_privileged(), usage, address, 1)
    }

    fn checks_encoding(&self, machine: &Machine) -> bool {
        self.enters_secure_state(machine, machine.at.pc)
    }

    fn expects_interrupt(&self, machine: &Machine) -> bool {
        let current = state_of(machine);
        current.next_tick_interrupt().is_some()
            && current.can_preempt(current.tick_instance(), masks_of(machine))
    }

    fn raise(&self, context: &mut Context, exception: u32) {
        state(context).pend(exception as usize);
    }

    /// Returns PRIMASK, BASEPRI, FAULTMASK and the process stack pointer, and then `Kept`.
    fn save(&self, machine: &Machine) -> Vec<u32> {
        let mut current = state_of(machine).clone();
        current.count_to(machine.cycles);
        let psp = if current.uses_process_stack() { SP } else { OTHER_SP };
        let slots = [PRIMASK, BASEPRI, FAULTMASK, psp].map(|slot| machine.slots[usize::from(slot)]);
        [&slots, bytemuck::cast_slice(std::slice::from_ref(&current.kept))].concat()
    }

    fn restore(&self, machine: &mut Machine, words: &[u32]) {
        let (values, kept) = words.split_at(4);
        for (slot, &value) in [PRIMASK, BASEPRI, FAULTMASK, OTHER_SP].into_iter().zip(values) {
            machine.slots[usize::from(slot)] = value;
        }
        let mut context = Context::new(machine);
        state(&mut context).kept = bytemuck::pod_read_unaligned(bytemuck::cast_slice(kept));
        if state(&mut context).uses_process_stack() {
            machine.slots.swap(SP.into(), OTHER_SP.into());
        }
    }
}
