//! What never changes during a campaign: the chip, its code, and where a run stops.

use std::ops::Range;
use std::sync::OnceLock;

use crate::block::Block;
use crate::ending::End;
use crate::isa::{Instruction, Isa};
use crate::memory::{Map, value_of};

/// A block for each half-word of each view of the flash, decoded on first use.
type Cache = Vec<OnceLock<Option<Box<Block>>>>;

pub struct Program {
    pub isa: Box<dyn Isa>,
    pub map: Map,
    /// The addresses that end a run.
    stops: Vec<(u32, End)>,
    code_space: u32,
    singles: Cache,
    blocks: Cache,
}

impl Program {
    pub fn new(isa: Box<dyn Isa>, map: Map, stops: Vec<(u32, End)>) -> Self {
        let entries = map.views.len() * map.flash.len() / 2;
        let cache = || (0..entries).map(|_| OnceLock::new()).collect();
        Self { code_space: isa.code_space(), isa, map, stops, singles: cache(), blocks: cache() }
    }

    #[inline]
    pub fn stop_at(&self, pc: u32) -> Option<End> {
        self.stops.iter().find(|stop| stop.0 == pc).map(|stop| stop.1)
    }

    /// The address that follows `size` bytes of code at `pc`.
    pub fn after(&self, pc: u32, size: u32) -> u32 {
        pc.wrapping_add(size) & self.isa.pc_mask()
    }

    /// `None` where the run stops, or where the instruction is not wholly in flash.
    pub fn decode_flash(&self, pc: u32) -> Option<Instruction> {
        if self.stop_at(pc).is_some() { None } else { self.decode(pc, &[]) }
    }

    /// The instruction at `pc`, which may lie in `ram`.
    pub fn decode(&self, pc: u32, ram: &[u8]) -> Option<Instruction> {
        let fetch = |address: u32| {
            let address = address.wrapping_add(self.code_space);
            let in_ram = || self.map.ram_offset(address, 2).and_then(|at| ram.get(at..at + 2));
            Some(value_of(self.map.flash_bytes(address, 2).or_else(in_ram)?) as u16)
        };
        if pc & 1 == 0 { self.isa.decode(pc, &fetch) } else { None }
    }

    /// The bytes of RAM that the instruction at `pc` may be fetched from.
    pub fn fetched_ram(&self, pc: u32) -> Range<usize> {
        let at = |width| self.map.ram_offset(pc.wrapping_add(self.code_space), width);
        [4, 2].into_iter().find_map(|width| Some(at(width)?..at(width)? + width)).unwrap_or(0..0)
    }

    #[inline(always)]
    fn cache_index(&self, pc: u32) -> Option<usize> {
        let address = pc.wrapping_add(self.code_space);
        let mut views = self.map.views.iter().enumerate().filter(|_| pc & 1 == 0);
        views.find_map(|(n, view)| Some((n * self.map.flash.len() + view.find(address, 2)?) / 2))
    }

    #[inline(always)]
    pub fn single(&self, pc: u32) -> Option<&Block> {
        let build = || Some(Box::new(Block::single(self, pc, self.decode_flash(pc)?)));
        self.singles[self.cache_index(pc)?].get_or_init(build).as_deref()
    }

    #[inline(always)]
    pub fn block(&self, pc: u32) -> Option<&Block> {
        let build = || Block::trimmed(self, pc).map(Box::new);
        self.blocks[self.cache_index(pc)?].get_or_init(build).as_deref()
    }
}
