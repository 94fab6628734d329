//! The control flow within functions, from which the scheduler learns where lanes come together.
//!
//! Everything here is a heuristic. It decides how quickly lanes run, but never what they compute.

use std::collections::BTreeSet;

use faultlab_machine::program::Program;
use faultlab_uop::{Block, Kind, Op, Position, SLOTS, SlotSet, Uop, ZERO};
use rustc_hash::FxHashMap;

use crate::loops::{END, Edges, Structure, Vertex};

/// The most instructions that are taken to belong to one function.
const LARGEST_FUNCTION: usize = 16_384;
/// The most instructions that are analysed in search of the function that holds a position.
const LONGEST_SEARCH: usize = 40_000;

/// The place of an instruction in its function.
#[derive(Clone, Copy)]
pub struct Place {
    /// The place in [`Structure::order`], counted from its end and from 1.
    pub rank: u32,
    /// Where the paths from this instruction come together.
    pub join: Option<Position>,
    towards_end: Option<Position>,
}

#[derive(Default)]
pub struct Flow {
    places: FxHashMap<Position, Place>,
    /// The entries of the functions that are known but not analysed.
    entries: BTreeSet<u32>,
}

/// Returns the block of the instruction at a position, if a trace may contain it.
pub fn instruction_at(program: &Program, at: Position) -> Option<&Block> {
    let is_erased = program.end_of_erased_flash(at.pc).is_some();
    if is_erased { None } else { program.single(at).filter(|block| !block.spins) }
}

/// Returns whether an instruction jumps and saves a return address, in a register or on the stack.
pub fn is_call(block: &Block) -> bool {
    let Some((jump, others)) = block.uops.split_last() else { return false };
    let links = |uop: &Uop| {
        let is_constant = (uop.op, uop.a, uop.b) == (Op::Add, ZERO, ZERO);
        is_constant && uop.imm & !1 == block.next.pc && SlotSet::STATE.contains(uop.dst)
            || matches!(uop.op.kind(), Kind::Store(_))
    };
    // A call to the next instruction only reserves space on the stack.
    jump.op == Op::Jump && jump.target() != Some(block.next.pc) && others.iter().any(links)
}

impl Flow {
    /// Records the entry of a function. The loops of a function are known best from there.
    pub fn add_entry(&mut self, pc: u32) {
        if !self.places.contains_key(&Position { pc, mode: 0 }) {
            self.entries.insert(pc);
        }
    }

    pub fn place(&mut self, program: &Program, at: Position) -> Place {
        let limit = self.places.len() + LONGEST_SEARCH;
        while !self.places.contains_key(&at) {
            let nearest = self.entries.range(..=at.pc).next_back().or(self.entries.first());
            let entry = nearest.copied().filter(|_| self.places.len() < limit);
            entry.inspect(|pc| _ = self.entries.remove(pc));
            self.analyse(program, entry.map_or(at, |pc| Position { pc, mode: 0 }));
        }
        self.places[&at]
    }

    /// Finds the places of all instructions that can be reached from `entry` without a call.
    fn analyse(&mut self, program: &Program, entry: Position) {
        let (mut positions, mut vertices) = (vec![entry], FxHashMap::from_iter([(entry, 0)]));
        let mut edges = Edges::default();
        edges.add_node(END);
        for vertex in 0.. {
            let Some(&at) = positions.get(vertex as usize) else { break };
            edges.add_node(vertex);
            let block = instruction_at(program, at).filter(|_| positions.len() < LARGEST_FUNCTION);
            let jump = block.and_then(|block| block.uops.last()).filter(|uop| uop.op == Op::Jump);
            let (following, leaves) = match block {
                Some(block) if is_call(block) => {
                    jump.and_then(|uop| uop.target()).inspect(|&pc| self.add_entry(pc));
                    (vec![block.next], false)
                }
                Some(block) => {
                    (block.successors().collect(), jump.is_some_and(|uop| uop.target().is_none()))
                }
                None => (Vec::new(), program.single(at).is_none_or(|block| !block.spins)),
            };
            if leaves {
                edges.add_edge(vertex, END, ());
            }
            for next in following {
                let next = *vertices.entry(next).or_insert_with(|| {
                    positions.push(next);
                    positions.len() as Vertex - 1
                });
                edges.add_edge(vertex, next, ());
            }
        }
        let Structure { order, joins, towards_end } = Structure::of(&edges, positions.len());
        let position = |vertex: Option<Vertex>| positions.get(vertex? as usize).copied();
        for (rank, &vertex) in (1..).zip(order.iter().rev()) {
            let [join, towards_end] =
                [&joins, &towards_end].map(|all| position(all[vertex as usize]));
            self.places.entry(positions[vertex as usize]).or_insert(Place {
                rank,
                join,
                towards_end,
            });
        }
    }

    /// Estimates how far the stack pointer rises from a position until its function has returned.
    /// `slots` are those of a machine at that position.
    pub fn frame_size(&mut self, program: &Program, at: Position, mut slots: [u32; SLOTS]) -> u32 {
        let sp = usize::from(program.isa.stack_pointer());
        let (before, mut next) = (slots[sp], Some(at));
        for _ in 0..LARGEST_FUNCTION {
            let Some((at, block)) = next.and_then(|at| Some((at, instruction_at(program, at)?)))
            else {
                break;
            };
            next = self.place(program, at).towards_end;
            let is_run = |uop: &&Uop| uop.op.kind() == Kind::Arithmetic && !is_call(block);
            for uop in block.uops.iter().filter(is_run) {
                let y = slots[usize::from(uop.b)].wrapping_add(uop.imm);
                slots[usize::from(uop.dst)] = uop.op.apply(slots[usize::from(uop.a)], y);
            }
        }
        let size = slots[sp].wrapping_sub(before);
        if size <= program.map.ram[0].size { size } else { 0 }
    }
}
