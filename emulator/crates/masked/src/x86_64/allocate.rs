//! Assigns the host's vector registers, in one pass over straight code.
//!
//! A value can also have a *home* in memory: a constant, a row or a spill slot. It is loaded from
//! there only when an instruction needs it in a register. When the registers run out, the value
//! whose next use is furthest away gives up its own.

use std::collections::BTreeSet;
use std::ops::Range;

use super::encode::{Operand, VMOVDQA_LOAD, VMOVDQA_STORE, encode};
use super::instruction::Register;
use crate::rows::{Row, Vector};

/// The general registers that point to the current chunk, the constants and the spill slots.
pub const CHUNK_BASE: u8 = 3;
pub const CONSTANTS_BASE: u8 = 5;
pub const SPILL_BASE: u8 = 6;
/// The vector registers with a fixed use. The lower ones are assigned.
pub const TEMPORARY: u8 = 14;
pub const INACTIVE: u8 = 15;
/// The next use of a value that is dead.
pub const NEVER: u32 = u32::MAX;
/// A value that is used again within this many instructions is worth a register.
const SOON: u32 = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Constant(u32),
    Row(Row),
    Spill(u32),
}

impl Home {
    pub fn operand(self) -> Operand {
        let (base, index) = match self {
            Self::Constant(index) => (CONSTANTS_BASE, index),
            Self::Row(row) => (CHUNK_BASE, row),
            Self::Spill(slot) => (SPILL_BASE, slot),
        };
        Operand::Memory { base, offset: index as i32 * size_of::<Vector>() as i32 }
    }
}

#[derive(Clone, Copy)]
struct Place {
    register: Option<u8>,
    home: Option<Home>,
    next_use: u32,
}

pub struct Allocator {
    pub code: Vec<u8>,
    /// The number of spill slots that the code needs.
    pub spill_slots: u32,
    places: Vec<Place>,
    holders: [Option<Register>; TEMPORARY as usize],
    /// A bit for each host register that the current instruction reads.
    pinned: u16,
    /// The values whose home is a row.
    in_rows: BTreeSet<(Row, Register)>,
    free_slots: Vec<u32>,
    /// The spill slots that the current instruction reads for the last time.
    expiring_slots: Vec<u32>,
}

impl Allocator {
    pub fn new(first_uses: &[u32]) -> Self {
        let place = |&next_use| Place { register: None, home: None, next_use };
        Self {
            code: Vec::with_capacity(8 * first_uses.len()),
            spill_slots: 0,
            places: first_uses.iter().map(place).collect(),
            holders: [None; TEMPORARY as usize],
            pinned: 0,
            in_rows: BTreeSet::new(),
            free_slots: Vec::new(),
            expiring_slots: Vec::new(),
        }
    }

    pub fn is_loaded(&self, value: Register) -> bool {
        self.places[value as usize].register.is_some()
    }

    /// Records that a value can be loaded from `home`, unless it is dead or has a home already.
    pub fn offer_home(&mut self, value: Register, home: Home) {
        let place = &mut self.places[value as usize];
        if place.home.is_none() && place.next_use != NEVER {
            place.home = Some(home);
            if let Home::Row(row) = home {
                self.in_rows.insert((row, value));
            }
        }
    }

    /// Returns the host register of an operand, and loads it if necessary.
    pub fn load(&mut self, value: Register) -> u8 {
        let Place { register, home, .. } = self.places[value as usize];
        let register = register.unwrap_or_else(|| {
            let (register, home) = (self.assign(value), home.expect("a live value has a place"));
            encode(&mut self.code, VMOVDQA_LOAD, register, 0, home.operand());
            register
        });
        self.pinned |= 1 << register;
        register
    }

    /// Returns an operand that may be in memory. `gap` is the distance to the value's next use.
    pub fn operand(&mut self, value: Register, gap: u32) -> Operand {
        match self.places[value as usize] {
            Place { register: None, home: Some(home), .. }
                if gap > SOON || !self.holders.contains(&None) =>
            {
                home.operand()
            }
            _ => Operand::Register(self.load(value)),
        }
    }

    /// Records that the current instruction has read a value, and frees the places of a dead one.
    pub fn used(&mut self, value: Register, next_use: u32) {
        let place = &mut self.places[value as usize];
        place.next_use = next_use;
        if next_use == NEVER {
            place.register.take().into_iter().for_each(|host| self.holders[host as usize] = None);
            match place.home.take() {
                Some(Home::Spill(slot)) => self.expiring_slots.push(slot),
                Some(Home::Row(row)) => _ = self.in_rows.remove(&(row, value)),
                _ => {}
            }
        }
    }

    /// Lets the next assignment take the registers of the current instruction's operands.
    pub fn unpin(&mut self) {
        self.pinned = 0;
    }

    pub fn end_instruction(&mut self) {
        self.unpin();
        self.free_slots.append(&mut self.expiring_slots);
    }

    /// Gives a value a host register that is not pinned.
    pub fn assign(&mut self, value: Register) -> u8 {
        let next_use = |host: &u8| {
            self.holders[*host as usize].map_or(NEVER, |held| self.places[held as usize].next_use)
        };
        // The lower registers have shorter encodings, and `max_by_key` prefers the last.
        let candidates = (0..TEMPORARY).rev().filter(|host| self.pinned >> host & 1 == 0);
        let host = candidates.max_by_key(next_use).expect("few registers are pinned");
        self.evict(host);
        self.holders[host as usize] = Some(value);
        self.places[value as usize].register = Some(host);
        host
    }

    fn evict(&mut self, host: u8) {
        if let Some(value) = self.holders[host as usize].take() {
            self.places[value as usize].register = None;
            if self.places[value as usize].home.is_none() {
                self.spill(value, host);
            }
        }
    }

    /// Frees all registers, as a call needs.
    pub fn evict_all(&mut self) {
        (0..TEMPORARY).for_each(|host| self.evict(host));
    }

    fn spill(&mut self, value: Register, host: u8) {
        let slot = self.free_slots.pop().unwrap_or(self.spill_slots);
        self.spill_slots = self.spill_slots.max(slot + 1);
        self.places[value as usize].home = Some(Home::Spill(slot));
        encode(&mut self.code, VMOVDQA_STORE, host, 0, Home::Spill(slot).operand());
    }

    /// Moves the values out of rows that are about to be written. It overwrites `TEMPORARY`.
    pub fn vacate(&mut self, rows: Range<Row>) {
        while let Some(&(row, value)) = self.in_rows.range((rows.start, 0)..(rows.end, 0)).next() {
            self.in_rows.remove(&(row, value));
            self.places[value as usize].home = None;
            if !self.is_loaded(value) {
                encode(&mut self.code, VMOVDQA_LOAD, TEMPORARY, 0, Home::Row(row).operand());
                self.spill(value, TEMPORARY);
            }
        }
    }
}
