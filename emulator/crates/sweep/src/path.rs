//! The address of each step of a run, in a compact form.

use faultlab_uop::Position;
use rustc_hash::FxHashMap;

/// A run as a sequence of *stretches*. A stretch is the part of a block that has run.
#[derive(Default)]
pub struct Path {
    /// The addresses of each distinct stretch.
    pub(crate) stretches: Vec<Box<[u32]>>,
    /// The numbers of the stretches, in order of execution.
    pub(crate) sequence: Vec<u32>,
    /// The number of the stretch with each start and length.
    numbers: FxHashMap<(Position, u32), u32>,
    steps: usize,
}

impl Path {
    /// Appends steps that begin at `at`. That position and their count must determine `addresses`.
    #[inline]
    pub fn push(&mut self, at: Position, addresses: &[u32]) {
        let number = *self.numbers.entry((at, addresses.len() as u32)).or_insert_with(|| {
            self.stretches.push(addresses.into());
            self.stretches.len() as u32 - 1
        });
        self.sequence.push(number);
        self.steps += addresses.len();
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Iterates over the addresses of each stretch, in order of execution.
    pub fn stretches(&self) -> impl Iterator<Item = &[u32]> {
        self.sequence.iter().map(|&number| &*self.stretches[number as usize])
    }

    pub fn addresses(&self) -> impl Iterator<Item = u32> {
        self.stretches().flatten().copied()
    }
}
