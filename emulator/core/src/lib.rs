//! The fast engine. `docs/engines.md` describes the method and why each shortcut is exact.

mod block;
mod checkpoint;
mod ending;
mod isa;
mod machine;
mod memory;
mod program;
mod python;
mod recording;
mod shortcuts;
mod strike;
mod sweep;
mod uop;
