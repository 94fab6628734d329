//! The fast engine. `docs/engines.md` describes the method and why each shortcut is exact.

mod accelerator;
mod access;
mod aes;
mod block;
mod checkpoint;
mod device;
mod ending;
mod isa;
mod leakage;
mod live;
mod lone;
mod machine;
mod memory;
mod native;
mod noise;
mod packed;
mod program;
mod python;
mod recording;
mod shortcuts;
mod strike;
mod stub;
mod sweep;
mod uop;
mod visits;
