//! Propagates many differences along the golden path at once, one in each SIMD lane. Only the
//! operations on data are executed.
//!
//! | Module | Job |
//! |---|---|
//! | `program`, `writer` | The operations from each checkpoint to the next, which form a *part* |
//! | `merging`, `batch` | Merge equal differences, and run the others in batches |
//! | `state`, `rows`, `memory` | The values of a batch |
//! | `interpreter`, `vectors`, `float` | Run a part on any host |
//! | `compiler`, `cache` | Turn hot parts into host code |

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
