//! Keeps engines between sweeps, so that their traces are built only once.

use std::sync::Mutex;

use faultlab_machine::program::Program;

use crate::{Engine, Mode};

/// The idle engines of one program.
#[derive(Default)]
pub struct Pool {
    pub mode: Mode,
    idle: Mutex<Vec<Engine>>,
}

impl Pool {
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Lends an engine to `work`. The other arguments are those of [`Engine::new`].
    pub fn with<T>(
        &self,
        program: &Program,
        ram_lines: usize,
        trim: bool,
        work: impl FnOnce(&mut Engine) -> T,
    ) -> T {
        let idle = || self.idle.lock().expect("no thread panics while it holds the lock");
        let mut all = idle();
        let found = all.iter().rposition(|engine| engine.trims() == trim).map(|at| all.remove(at));
        drop(all);
        let mut engine = found.unwrap_or_else(|| Engine::new(program, ram_lines, trim, self.mode));
        let result = work(&mut engine);
        idle().push(engine);
        result
    }
}
