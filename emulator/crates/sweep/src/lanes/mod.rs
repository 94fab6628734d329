//! Propagates many differences along the golden path at once, one in each SIMD lane. Only the
//! operations on data are executed.

mod batch;
mod float;
mod interpreter;
mod memory;
mod merging;
pub mod program;
mod rows;
mod vectors;
pub mod writer;

pub use merging::{Ending, run};
