//! Orders the instructions of a function by its loops, and finds where its branches join.

use std::collections::VecDeque;

use petgraph::algo::dominators::simple_fast;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Reversed;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// An instruction's number. The function's entry is 0, and a search from there has numbered the rest.
pub type Vertex = u32;
/// The vertex that follows the function's returns.
pub const END: Vertex = Vertex::MAX;
pub type Edges = DiGraphMap<Vertex, (), FxBuildHasher>;

pub struct Structure {
    /// The instructions in the order in which groups of lanes should run. The body of a loop comes
    /// before its header, so that all lanes finish a turn before any begins the next.
    pub order: Vec<Vertex>,
    /// For each instruction, where all paths from it come together. Paths that leave a loop in which
    /// its successors lie are left out.
    pub joins: Vec<Option<Vertex>>,
    /// For each instruction, the next one on a shortest path to the end.
    pub towards_end: Vec<Option<Vertex>>,
}

impl Structure {
    pub fn of(function: &Edges, instructions: usize) -> Self {
        let none = vec![None; instructions];
        let mut structure = Self { order: Vec::new(), joins: none.clone(), towards_end: none };
        structure.add_region(function, function, None);
        let mut reached = VecDeque::from([END]);
        while let Some(later) = reached.pop_front() {
            for vertex in function.neighbors_directed(later, petgraph::Incoming) {
                if structure.towards_end[vertex as usize].is_none() {
                    structure.towards_end[vertex as usize] = Some(later);
                    reached.push_back(vertex);
                }
            }
        }
        structure
    }

    /// Adds the function, or one of its loops. In a loop, the edges to the header lead to `END`.
    fn add_region(&mut self, function: &Edges, region: &Edges, header: Option<Vertex>) {
        let post_dominators = simple_fast(Reversed(region), END);
        for vertex in region.nodes().filter(|&vertex| vertex != END) {
            if function.neighbors(vertex).count() == region.neighbors(vertex).count() {
                let join = post_dominators.immediate_dominator(vertex);
                self.joins[vertex as usize] = if join == Some(END) { header } else { join };
            }
        }
        for part in kosaraju_scc(region).into_iter().rev() {
            if let [vertex] = part[..] {
                self.order.extend((vertex != END && Some(vertex) != header).then_some(vertex));
                continue;
            }
            // The search has reached the loop through its header.
            let inner_header = *part.iter().min().expect("a loop has instructions");
            let members: FxHashSet<Vertex> = part.iter().copied().collect();
            let edges = part.iter().flat_map(|&from| region.edges(from));
            let inside = edges.filter(|(_, to, _)| members.contains(to));
            let turn =
                inside.map(|(from, to, _)| (from, if to == inner_header { END } else { to }));
            self.add_region(function, &turn.collect(), Some(inner_header));
        }
        self.order.extend(header);
    }
}
