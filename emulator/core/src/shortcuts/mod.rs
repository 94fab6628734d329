//! Exact ways to learn how a faulted run ends without running it to the end.

pub mod alone;
pub mod difference;
mod hang;
pub mod lanes;
pub mod liveness;
pub mod rejoin;
mod replay;
pub mod taint;
