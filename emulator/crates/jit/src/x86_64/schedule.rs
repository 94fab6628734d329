//! Decides where each value of a path is computed.
//!
//! What the steps need is computed on the path, in the order of the program. What only exits need,
//! such as most flags, is computed by each of those exits.

use super::graph::{Graph, Node, Value};
use super::path::{Exit, Next, Path, Step};

/// A value that would cost an exit more operations than this is computed on the path instead.
const MAX_DEFERRED: usize = 24;

/// A path with a `Step::Compute` before the first use of each value.
pub struct Schedule {
    pub steps: Vec<Step>,
    /// The steps of each exit.
    pub exits: Vec<Vec<Step>>,
}

impl Step {
    /// Iterates over the values that the step itself reads, without those of its exit.
    pub fn operands(self, graph: &Graph) -> impl Iterator<Item = Value> + use<> {
        let operands = match self {
            Self::Compute(value) => match graph.nodes[value] {
                Node::Binary(_, x, y) => [Some(x), Some(y)],
                _ => [None; 2],
            },
            Self::Read(..) | Self::LoadFromWindow(..) => [None; 2],
            Self::Write(_, value) | Self::Float(value) | Self::StoreToWindow(_, value) => {
                [Some(value), None]
            }
            Self::Open(window) => [Some(window.base), None],
            Self::Load(access, _) => [Some(access.base), None],
            Self::Store(access, value) => [Some(access.base), Some(value)],
            Self::ExitIf(condition, _) => [Some(condition.x), Some(condition.y)],
            Self::Wait(x, y) => [Some(x), Some(y)],
        };
        operands.into_iter().flatten()
    }

    pub fn exit(self) -> Option<usize> {
        match self {
            Self::Load(access, _) | Self::Store(access, _) => Some(access.exit),
            Self::ExitIf(_, exit) => Some(exit),
            _ => None,
        }
    }
}

impl Exit {
    /// Returns the target of a computed jump.
    pub fn target(&self) -> Option<Value> {
        if let Next::Computed(target, _) = self.next { Some(target) } else { None }
    }
}

/// Marks `value` and what it depends on, and appends a step for each newly marked operation.
fn require(graph: &Graph, value: Value, marked: &mut [bool], steps: &mut Vec<Step>) {
    if let (Node::Binary(_, x, y), false) = (graph.nodes[value], marked[value]) {
        marked[value] = true;
        require(graph, x, marked, steps);
        require(graph, y, marked, steps);
        steps.push(Step::Compute(value));
    }
}

fn unmark(steps: &[Step], marked: &mut [bool]) {
    for step in steps {
        if let Step::Compute(value) = *step {
            marked[value] = false;
        }
    }
}

impl Schedule {
    pub fn of(path: &Path) -> Self {
        let (graph, mut scratch) = (&path.graph, Vec::new());
        let mut on_path = vec![false; graph.nodes.len()];
        let mut steps = Vec::new();
        for &window in &path.windows {
            require(graph, window.base, &mut on_path, &mut steps);
            steps.push(Step::Open(window));
        }
        let is_early = on_path.clone();
        for value in path.steps.iter().flat_map(|(_, step)| step.operands(graph)) {
            require(graph, value, &mut on_path, &mut scratch);
        }
        let writes = path.exits.iter().flat_map(|exit| &exit.writes);
        for value in writes.flat_map(|write| write.operands(graph)) {
            scratch.clear();
            require(graph, value, &mut on_path, &mut scratch);
            if scratch.len() <= MAX_DEFERRED {
                unmark(&scratch, &mut on_path);
            }
        }
        let (is_due, mut done) = (|&value: &Value| on_path[value] && !is_early[value], 0);
        for &(known, step) in &path.steps {
            steps.extend((done..known).filter(is_due).map(Step::Compute));
            steps.push(step);
            done = known;
        }
        steps.extend((done..on_path.len()).filter(is_due).map(Step::Compute));
        let exits = path.exits.iter().map(|exit| exit_steps(graph, exit, &mut on_path)).collect();
        Self { steps, exits }
    }
}

fn exit_steps(graph: &Graph, exit: &Exit, computed: &mut [bool]) -> Vec<Step> {
    let mut steps = Vec::new();
    for &write in &exit.writes {
        write.operands(graph).for_each(|value| require(graph, value, computed, &mut steps));
        steps.push(write);
    }
    if let Some(target) = exit.target() {
        require(graph, target, computed, &mut steps);
    }
    unmark(&steps, computed);
    steps
}
