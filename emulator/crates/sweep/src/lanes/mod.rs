//! Propagates many differences along the golden path at once, one in each SIMD lane. Only the
//! operations on data are executed.

mod batch;
mod cache;
mod compiler;
mod float;
mod interpreter;
mod memory;
mod merging;
pub mod program;
mod rows;
mod state;
mod vectors;
pub mod writer;

pub use merging::{Ending, run};
