//! The binding. `emulator/fast/_core.pyi` describes it.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::ending::End;
use crate::isa::{self, write_fields};
use crate::machine::Registers;
use crate::memory::Map;
use crate::program::Program;
use crate::recording::{Golden, Recording, Start};
use crate::strike::Strike;
use crate::sweep::{Analysis, Progress, Sweep};
use crate::uop::STATE_SLOTS;

/// How often a sweep reports its progress and looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(100);

type Spans = Vec<(u32, u32)>;

#[pyclass(frozen)]
struct Core {
    program: Program,
    threads: ThreadPool,
}

#[pymethods]
impl Core {
    #[new]
    fn new(
        core: &str,
        flash: Vec<u8>,
        flash_starts: Vec<u32>,
        ram: Spans,
        return_address: u32,
        ends: Vec<u32>,
        threads: usize,
    ) -> PyResult<Self> {
        let isa = isa::by_name(core, flash.len(), ram[0])
            .ok_or_else(|| PyValueError::new_err(format!("no decoder for {core}")))?;
        let starts: Vec<u32> = flash_starts.iter().map(|start| start + isa.code_space()).collect();
        let reached = ends.into_iter().map(|address| (address, End::Reached));
        let stops = [(return_address, End::Return)].into_iter().chain(reached).collect();
        let threads = ThreadPoolBuilder::new().num_threads(threads).build();
        Ok(Self {
            program: Program::new(isa, Map::new(flash, &starts, &ram), stops),
            threads: threads.map_err(|error| PyRuntimeError::new_err(error.to_string()))?,
        })
    }
}

impl Core {
    fn offsets(&self, spans: Spans) -> PyResult<Vec<Range<usize>>> {
        let find = |(address, size): (u32, u32)| {
            let offset = self.program.map.ram_offset(address, size as usize);
            let outside = || PyValueError::new_err(format!("{address:#x} is not in RAM"));
            offset.map(|offset| offset..offset + size as usize).ok_or_else(outside)
        };
        spans.into_iter().map(find).collect()
    }

    fn registers(&self, values: Vec<u32>) -> Registers {
        let mut registers = Registers { slots: [0; STATE_SLOTS], pc: 0, steps: 0, cycles: 0 };
        for (fields, value) in self.program.isa.registers().iter().zip(values) {
            write_fields(fields, &mut registers.slots, value);
            if fields.is_empty() {
                registers.pc = value;
            }
        }
        registers
    }
}

#[pyclass(frozen)]
struct Call {
    core: Py<Core>,
    start: Start,
    golden: Golden,
    recording: OnceLock<Recording>,
    analysis: OnceLock<Analysis>,
}

#[pymethods]
impl Call {
    #[new]
    fn new(
        core: Py<Core>,
        registers: Vec<u32>,
        ram: Vec<u8>,
        outputs: Spans,
        inputs: Spans,
        variables: Spans,
        budget: u64,
    ) -> PyResult<Self> {
        let engine = core.get();
        let start = Start {
            registers: engine.registers(registers),
            ram,
            outputs: engine.offsets(outputs)?,
            inputs: engine.offsets(inputs)?,
            variables: engine.offsets(variables)?,
        };
        let golden = Golden::new(&engine.program, &start, budget);
        Ok(Self { core, start, golden, recording: OnceLock::new(), analysis: OnceLock::new() })
    }

    fn golden(&self) -> (&[u8], &[u8]) {
        (bytemuck::bytes_of(&self.golden.run), &self.golden.ram)
    }

    fn addresses(&self) -> &[u8] {
        bytemuck::cast_slice(&self.recording().addresses)
    }

    fn sweep(
        &self,
        py: Python,
        strikes: &[u8],
        strikes_per_fault: usize,
        budget: u64,
        report: &Bound<PyAny>,
    ) -> PyResult<(Vec<u8>, Vec<u8>)> {
        let strikes: Vec<Strike> = bytemuck::pod_collect_to_vec(strikes);
        let faults: Vec<&[Strike]> = strikes.chunks_exact(strikes_per_fault).collect();
        let Core { program, threads } = self.core.get();
        let results = supervise(py, report, |progress| {
            let (start, golden, recording) = (&self.start, &self.golden, self.recording());
            let analysis = self.analysis.get_or_init(|| Analysis::new(program, start, recording));
            let sweep = Sweep { program, start, golden, recording, analysis, budget, progress };
            threads.install(|| sweep.run(&faults))
        })?;
        Ok((bytemuck::cast_slice(&results.runs).to_vec(), results.outputs))
    }
}

impl Call {
    fn recording(&self) -> &Recording {
        let program = &self.core.get().program;
        self.recording.get_or_init(|| Recording::new(program, &self.start, self.golden.run.steps))
    }
}

/// Does `work` on another thread, while this one reports its progress and handles signals.
fn supervise<T: Send>(
    py: Python,
    report: &Bound<PyAny>,
    work: impl FnOnce(&Progress) -> T + Send,
) -> PyResult<T> {
    let progress = Arc::new(Progress::default());
    let (sender, mut receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let shared = Arc::clone(&progress);
        scope.spawn(move || sender.send(work(&shared)));
        loop {
            let message;
            (message, receiver) = py.detach(move || (receiver.recv_timeout(POLL), receiver));
            match message {
                Ok(result) => return Ok(result),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(PyRuntimeError::new_err(error.to_string())),
            }
            let started = progress.started.load(Ordering::Relaxed);
            if let Err(error) = py.check_signals().and_then(|()| report.call1((started,))) {
                progress.cancelled.store(true, Ordering::Relaxed);
                return Err(error);
            }
        }
    })
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Core>()?;
    module.add_class::<Call>()
}
