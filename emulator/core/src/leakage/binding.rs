//! The functions that `emulator/fast/_core.pyi` describes for leakage.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rayon::prelude::*;

use super::power::{Window, trace};
use super::secrecy::Secrecy;
use super::steps::watch;
use crate::ending::Run;
use crate::machine::Machine;
use crate::python::Core;

/// The registers, the RAM and the seed of the tape.
type Start = (Vec<u32>, Vec<u8>, u64);

fn machine<'a>(core: &'a Core, (registers, ram, tape): &Start) -> Machine<'a> {
    Machine::new(&core.program, &core.registers(registers.clone(), *tape), ram)
}

#[pyfunction]
fn steps<'py>(
    py: Python<'py>,
    core: &Core,
    start: Start,
    secret: Vec<(u32, u32)>,
    budget: u64,
) -> PyResult<[Bound<'py, PyBytes>; 2]> {
    let secret = core.offsets(&secret)?;
    let (run, steps) = py.detach(|| {
        let follow = || Secrecy::new(&core.program.map, start.1.len(), &secret);
        watch(machine(core, &start), (!secret.is_empty()).then(follow), budget)
    });
    Ok([bytemuck::bytes_of(&run), bytemuck::cast_slice(&steps)].map(|part| PyBytes::new(py, part)))
}

#[pyfunction]
fn power<'py>(
    py: Python<'py>,
    core: &Core,
    starts: Vec<Start>,
    site: Option<(u32, u32)>,
    steps: (u64, usize),
    distance: bool,
    budget: u64,
) -> PyResult<[Bound<'py, PyBytes>; 2]> {
    let (mut runs, (skip, length)) = (Vec::<Run>::new(), steps);
    let samples = PyBytes::new_with(py, size_of::<i16>() * length * starts.len(), |bytes| {
        let rows = bytemuck::cast_slice_mut(bytes).par_chunks_exact_mut(length).zip(&starts);
        let window = Window { site, skip };
        let each = |(row, start)| trace(&machine(core, start), window, distance, budget, row);
        runs = py.detach(|| core.threads.install(|| rows.map(each).collect()));
        Ok(())
    })?;
    Ok([PyBytes::new(py, bytemuck::cast_slice(&runs)), samples])
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(steps, module)?)?;
    module.add_function(wrap_pyfunction!(power, module)?)
}
