//! The control flow within functions, from which the scheduler learns where lanes come together.
//!
//! Everything here is a heuristic. It decides how quickly lanes run, but never what they compute.

use std::collections::VecDeque;

use faultlab_machine::program::Program;
use faultlab_uop::{Block, Kind, Op, Position, SLOTS, SlotSet, Uop, ZERO};
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

/// The most instructions that are taken to belong to one function.
const LARGEST_FUNCTION: usize = 16_384;

/// The place of an instruction in its function's post-dominator tree.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The number of instructions through which every path to the function's end must go.
    pub depth: u32,
    /// The first of those instructions after this one.
    pub join: Option<Position>,
    /// The next instruction on a shortest path to the function's end.
    towards_end: Option<Position>,
}

#[derive(Default)]
pub struct Flow(FxHashMap<Position, Place>);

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

/// Returns where an instruction can lead within its function. A computed jump leads nowhere.
fn successors(program: &Program, at: Position) -> (Vec<Position>, bool) {
    let Some(block) = instruction_at(program, at) else {
        return (Vec::new(), program.single(at).is_none());
    };
    if is_call(block) {
        return (vec![block.next], false);
    }
    let leaves = block.uops.last().is_some_and(|uop| uop.op == Op::Jump && uop.target().is_none());
    (block.successors().collect(), leaves)
}

impl Flow {
    pub fn place(&mut self, program: &Program, at: Position) -> Place {
        if !self.0.contains_key(&at) {
            self.analyse(program, at);
        }
        self.0[&at]
    }

    /// Finds the places of all instructions that can be reached from `start`.
    fn analyse(&mut self, program: &Program, start: Position) {
        // The edges point backwards, so that dominators are post-dominators.
        let mut graph = DiGraph::<Option<Position>, ()>::new();
        let end = graph.add_node(None);
        let mut nodes = FxHashMap::from_iter([(start, graph.add_node(Some(start)))]);
        let mut waiting = VecDeque::from([start]);
        while let Some(at) = waiting.pop_front() {
            let (following, leaves) = if nodes.len() < LARGEST_FUNCTION {
                successors(program, at)
            } else {
                (Vec::new(), true)
            };
            let node = nodes[&at];
            if leaves {
                graph.add_edge(end, node, ());
            }
            for next in following {
                let next = *nodes.entry(next).or_insert_with(|| {
                    waiting.push_back(next);
                    graph.add_node(Some(next))
                });
                graph.add_edge(next, node, ());
            }
        }
        let dominators = simple_fast(&graph, end);
        let mut places: Vec<Option<Place>> = vec![None; graph.node_count()];
        places[end.index()] = Some(Place::default());
        // A search from the end meets each instruction after all of its post-dominators.
        let mut reached = VecDeque::<NodeIndex>::from([end]);
        while let Some(later) = reached.pop_front() {
            for node in graph.neighbors(later) {
                if places[node.index()].is_none() {
                    let join = dominators.immediate_dominator(node).expect("it reaches the end");
                    let depth = places[join.index()].expect("it came earlier").depth + 1;
                    places[node.index()] =
                        Some(Place { depth, join: graph[join], towards_end: graph[later] });
                    reached.push_back(node);
                }
            }
        }
        for (at, node) in nodes {
            self.0.insert(at, places[node.index()].unwrap_or_default());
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
