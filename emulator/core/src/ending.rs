//! How a run ends. The numbers and the layout are those of `contracts/observations.py`.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Return = 0,
    Reached = 1,
    Hang = 2,
    Fetch = 3,
    Read = 4,
    Write = 5,
    Unaligned = 6,
    Stack = 7,
    Undefined = 8,
    Trap = 9,
    Unsupported = 10,
}

/// What gave a run's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortcut {
    None = 0,
    Unstruck = 1,
    Rejoined = 2,
    Lane = 3,
    Merged = 4,
    Repeated = 5,
    Restarted = 6,
}

/// A finished run, less its outputs.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub steps: u64,
    pub cycles: u64,
    pub address: u32,
    pub end: u16,
    pub shortcut: u16,
}

impl Run {
    pub fn by(self, shortcut: Shortcut) -> Self {
        Self { shortcut: shortcut as u16, ..self }
    }
}
