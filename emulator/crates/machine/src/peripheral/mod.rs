//! The `Peripheral` trait, which serves sweeps, leakage tests and the virtual board alike.

pub mod aes;
pub mod flash_controller;
pub mod region;
pub mod register_bank;
mod set;
pub mod xmega_aes;

use std::any::Any;

use faultlab_uop::defect;
pub use set::Peripherals;

use crate::noise::RngStream;

/// A value of the core's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    pub cycles: u64,
    pub steps: u64,
}

/// A load or a store. Its address is a multiple of its width.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: u32,
    /// The width in bytes.
    pub width: usize,
    /// The time at which the accessing instruction began.
    pub now: Time,
}

impl Access {
    /// Returns the position of the access's lowest bit in its aligned word.
    pub fn shift(self) -> u32 {
        self.address % 4 * 8
    }

    /// Returns the bits of its aligned word that the access covers.
    pub fn lanes(self) -> u32 {
        u32::MAX >> (32 - 8 * self.width) << self.shift()
    }
}

/// What a peripheral register's value depends on. The sweep's shortcuts and the tracking of secrets
/// rely on this, and know nothing else about a peripheral. `Control` is always a safe answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The register always reads the same, and no access to it changes any state.
    Constant,
    /// Reads draw from the RNG stream, and no access changes any other state.
    Random,
    /// The register configures the peripheral or shows its status. A secret that is written to it
    /// makes all registers of the peripheral secret.
    Control,
    /// The register carries data that affects neither the control registers nor the timing.
    Data,
}

impl Role {
    /// Returns whether an access can read or change the peripheral's state.
    pub fn has_state(self) -> bool {
        matches!(self, Self::Control | Self::Data)
    }
}

/// A memory-mapped device.
///
/// An implementation must also derive `Clone` and `PartialEq`, which is how its state is saved in
/// checkpoints and compared for rejoining and for loop proofs. Two equal values must behave alike.
pub trait Peripheral: State + Send + Sync {
    /// Returns the start and the size of each address range. The ranges hide any I/O under them.
    fn spans(&self) -> Vec<(u32, u32)>;

    /// Returns the role of the register at an address. The role must not depend on the state.
    fn role(&self, _address: u32) -> Role {
        Role::Control
    }

    /// Returns the loaded value. Only a register with the role `Random` may draw from `rng`.
    fn read(&mut self, access: Access, rng: RngStream) -> u32;

    /// Stores `value`, which has been cut to the width of the access.
    fn write(&mut self, access: Access, value: u32);

    /// Returns the next cycle at which the state changes without an access.
    fn next_event(&self) -> Option<u64> {
        None
    }

    /// Carries out all events up to and including the cycle `now`. This is called only when an
    /// event is due, and before the next access at the latest.
    fn run_events(&mut self, _now: u64) {}

    /// Adjusts all stored times for a core whose counters jump while no time passes.
    ///
    /// States are compared after both have been rebased to time 0. A time in the past should
    /// therefore be clamped to `to`, unless its distance from `from` still matters.
    fn rebase(&mut self, _from: Time, _to: Time) {}

    /// Returns whether `rebase` may change the present state. If not, states are compared without
    /// copying them. True is always a safe answer.
    fn keeps_time(&self) -> bool {
        true
    }

    /// Returns whether the peripheral can affect the core without being read, as an interrupt or a
    /// reset does. The sweep then compares its state at every rejoin. The answer must not change.
    fn can_interrupt(&self) -> bool {
        false
    }

    /// Returns whether the machine must attend to exceptions after each access to the peripheral.
    fn needs_attention(&self) -> bool {
        self.can_interrupt()
    }

    /// Returns the state that a set-up call passes on to the next call. The number of words must
    /// not change, and the reference engine uses the same words.
    fn saved(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Applies the result of `saved` at the start of a call.
    fn restore(&mut self, _words: &[u32]) {}
}

/// Copies and compares peripherals. Every `Peripheral` that is `Clone` and `PartialEq` has this.
pub trait State: Any {
    fn as_any(&self) -> &dyn Any;
    fn as_any_mut(&mut self) -> &mut dyn Any;
    fn boxed_clone(&self) -> Box<dyn Peripheral>;
    /// Copies the state of a peripheral of the same type.
    fn copy_from(&mut self, other: &dyn Peripheral);
    /// Returns whether this peripheral will behave from `now` on as `other` does from `other_now`.
    fn is_equivalent(&self, now: Time, other: &dyn Peripheral, other_now: Time) -> bool;
}

impl<T: Peripheral + Clone + PartialEq> State for T {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn boxed_clone(&self) -> Box<dyn Peripheral> {
        Box::new(self.clone())
    }

    fn copy_from(&mut self, other: &dyn Peripheral) {
        self.clone_from(same_type(other));
    }

    fn is_equivalent(&self, now: Time, other: &dyn Peripheral, other_now: Time) -> bool {
        if !self.keeps_time() && !other.keeps_time() {
            return self == same_type::<T>(other);
        }
        let relative = |peripheral: &T, now| {
            let mut copy = peripheral.clone();
            if defect!("a run rejoins whatever the time to a peripheral's next event") {
                copy.rebase(Time { cycles: u64::MAX, ..now }, Time::default());
            }
            copy.rebase(now, Time::default());
            copy
        };
        relative(self, now) == relative(same_type(other), other_now)
    }
}

fn same_type<T: Any>(other: &dyn Peripheral) -> &T {
    other.as_any().downcast_ref().expect("all machines of a program have the same peripherals")
}
