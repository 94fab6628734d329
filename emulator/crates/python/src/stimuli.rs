//! The binding of runs with no recording. `emulator/fast/_core.pyi` describes its interface.

use faultlab_machine::injection::Injection;
use faultlab_sweep::recording::{Golden, Start};
use faultlab_sweep::stimuli::{Call, Stimuli};
use faultlab_sweep::sweep::{Progress, Results};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;

use crate::{CallStart, Core, supervise};

/// Lists with fewer steps than this take a few milliseconds, and need no thread to watch them.
const BRIEF: u64 = 20_000_000;

#[pyclass(frozen, name = "UnrecordedCall")]
struct Unrecorded {
    start: Start,
    golden: Golden,
}

#[pymethods]
impl Unrecorded {
    fn golden(&self) -> (&[u8], Vec<u8>, &[u8]) {
        (bytemuck::bytes_of(&self.golden.run), self.golden.outputs(&self.start), &self.golden.ram)
    }

    fn system(&self) -> Vec<u32> {
        self.golden.system.clone()
    }
}

fn stimuli<'a>(core: &'a Core, progress: &'a Progress) -> Stimuli<'a> {
    Stimuli { program: &core.program, engines: &core.engines, progress }
}

#[pyfunction]
fn golden_runs(
    py: Python,
    core: &Core,
    starts: Vec<CallStart>,
    budget: u64,
    report: &Bound<PyAny>,
) -> PyResult<Vec<Unrecorded>> {
    let starts = starts.into_iter().map(|start| core.start(start)).collect::<PyResult<Vec<_>>>()?;
    let all = match &starts[..] {
        [only] => vec![py.detach(|| Golden::new(&core.program, only, budget))],
        _ => supervise(py, report, |progress| {
            core.threads.install(|| stimuli(core, progress).golden(&starts, budget))
        })?,
    };
    Ok(starts.into_iter().zip(all).map(|(start, golden)| Unrecorded { start, golden }).collect())
}

#[pyfunction]
fn faulted_runs<'py>(
    py: Python<'py>,
    core: &Core,
    calls: Vec<(Bound<Unrecorded>, PyBackedBytes, usize, u64)>,
    report: &Bound<PyAny>,
) -> PyResult<Vec<[Bound<'py, PyByteArray>; 3]>> {
    let injections: Vec<Vec<Injection>> =
        calls.iter().map(|(_, bytes, ..)| bytemuck::pod_collect_to_vec(bytes)).collect();
    let lists = calls.iter().zip(&injections);
    let lists: Vec<Vec<_>> =
        lists.map(|((_, _, order, _), own)| own.chunks_exact(*order).collect()).collect();
    let calls: Vec<Call> = (calls.iter().zip(&lists))
        .map(|((call, .., budget), faults)| {
            let Unrecorded { start, golden } = call.get();
            Call { start, golden, faults, budget: *budget }
        })
        .collect();
    let work =
        |progress: &Progress| core.threads.install(|| stimuli(core, progress).faulted(&calls));
    let steps = calls.iter().map(|call| call.budget.saturating_mul(call.faults.len() as u64));
    let all = if steps.fold(0, u64::saturating_add) < BRIEF {
        py.detach(|| work(&Progress::default()))
    } else {
        supervise(py, report, work)?
    };
    let arrays = |Results { runs, outputs, landings }: &Results| {
        let parts = [bytemuck::cast_slice(runs), outputs, bytemuck::cast_slice(landings)];
        parts.map(|part: &[u8]| PyByteArray::new(py, part))
    };
    Ok(all.iter().map(arrays).collect())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Unrecorded>()?;
    module.add_function(wrap_pyfunction!(golden_runs, module)?)?;
    module.add_function(wrap_pyfunction!(faulted_runs, module)?)
}
