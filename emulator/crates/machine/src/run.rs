//! The record of a finished run. `contracts/observations.py` describes its fields.

use bytemuck::{Pod, Zeroable};

/// The number of undescribed peripheral registers that a run records.
pub const UNDESCRIBED_WORDS: usize = 7;

/// The method by which the fast engine got the result of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortcut {
    None = 0,
    NotInjected = 1,
    Rejoined = 2,
    Lane = 3,
    Merged = 4,
    Repeated = 5,
    Restarted = 6,
    Masked = 8,
}

/// A finished run, without its outputs.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub steps: u64,
    pub cycles: u64,
    pub address: u32,
    pub accessed: u32,
    pub end: u16,
    pub shortcut: u16,
    pub alarmed: u8,
    pub endless: u8,
    pub fault: u8,
    pub recovered: u8,
    pub fault_address: u32,
    pub undescribed: [u32; UNDESCRIBED_WORDS],
}

impl Run {
    pub fn with_shortcut(self, shortcut: Shortcut) -> Self {
        Self { shortcut: shortcut as u16, ..self }
    }
}
