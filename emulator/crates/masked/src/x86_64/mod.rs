//! Compiles traces to AVX2 code, and calls that code.

mod allocate;
mod emit;
mod encode;
mod instruction;
mod lower;

use std::cell::RefCell;

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};
use faultlab_uop::Op;
use faultlab_vector::{CHUNK, row_row};

use crate::lane_set::{CHUNKS, LaneSet};
use crate::node::Node;
use crate::rows::{FIRST_RAM_ROW, Rows, SCRATCH, Vector, compute_float};
use crate::trace::Outcome;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Aligned(Vector);

thread_local! {
    static SPILL: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
}

/// What the code reads and writes besides the rows.
#[repr(C)]
struct State {
    /// For each chunk, the lanes that are to run. The code removes those that it does not admit.
    active: [u8; CHUNKS],
    taken: [u8; CHUNKS],
    /// The operands of a scatter.
    indices: Aligned,
    values: Aligned,
    last_flash_word: Aligned,
    rows: *mut Vector,
    /// The distance between chunks, in bytes.
    stride: usize,
    constants: *const Aligned,
    spill: *mut Aligned,
    flash: *const u8,
    /// A mask of the chunks that have an active lane. It is not 0.
    chunks: u32,
}

type Function = extern "sysv64" fn(*mut State);
/// The rows of a chunk that are not RAM.
type Slots = [Vector; FIRST_RAM_ROW as usize];

extern "sysv64" fn call_operation(chunk: &mut Slots, _lanes: u8, number: u32) {
    let [x, y, result, ..] = &mut chunk[SCRATCH as usize..] else { unreachable!("they are rows") };
    row_row(Op::ALL[number as usize], result, x, y, 0);
}

extern "sysv64" fn call_float(chunk: &mut Slots, lanes: u8, _: u32) {
    compute_float(chunk, lanes);
}

pub struct Code {
    buffer: ExecutableBuffer,
    constants: Vec<Aligned>,
    spill_slots: usize,
    /// The number of rows that a chunk must have.
    rows: usize,
}

impl Code {
    /// Returns `None` if the host lacks AVX2, or refuses executable memory.
    pub fn new(nodes: &[Node]) -> Option<Self> {
        if !is_x86_feature_detected!("avx2") {
            return None;
        }
        let (code, constants, spill_slots) = emit::emit(lower::lower(nodes));
        let mut buffer = MutableBuffer::new(code.len()).ok()?;
        buffer.set_len(code.len());
        buffer.copy_from_slice(&code);
        let rows_needed = |node: &Node| match *node {
            Node::Input(row) | Node::Load(row) | Node::Store(row, _) => row + 1,
            Node::Gather(window, _) | Node::Scatter(window, ..) => window.rows().end,
            _ => 0,
        };
        Some(Self {
            buffer: buffer.make_exec().ok()?,
            constants: constants.into_iter().map(Aligned).collect(),
            spill_slots,
            rows: nodes.iter().map(rows_needed).fold(FIRST_RAM_ROW, u32::max) as usize,
        })
    }

    pub fn run(&self, rows: &mut Rows, flash: &[u8], lanes: LaneSet) -> Outcome {
        let (chunks, (vectors, stride)) = (lanes.chunks(), rows.all_mut());
        let last_chunk = chunks.checked_ilog2().expect("some lane runs") as usize;
        assert!(self.rows <= stride && (last_chunk + 1) * stride <= vectors.len());
        self.call(vectors, stride, flash, lanes)
    }

    /// Runs all lanes of the first `chunks` chunks, which lie one vector apart.
    pub fn run_interleaved(&self, vectors: &mut [Vector], flash: &[u8], chunks: usize) {
        assert!(chunks > 0 && self.rows + chunks <= vectors.len());
        assert!(vectors.as_ptr().cast::<Aligned>().is_aligned());
        let mut active = [0; CHUNKS];
        active[..chunks].fill(u8::MAX);
        self.call(vectors, 1, flash, LaneSet::from_bytes(active));
    }

    /// The caller must have checked that each chunk of `lanes` has `self.rows` rows in `vectors`.
    fn call(&self, vectors: &mut [Vector], stride: usize, flash: &[u8], lanes: LaneSet) -> Outcome {
        let last_flash_word = i32::try_from(flash.len() as i64 - 4).ok().filter(|&at| at >= 0);
        SPILL.with_borrow_mut(|spill| {
            spill.resize(spill.len().max(self.spill_slots), Aligned([0; CHUNK]));
            let mut state = State {
                active: lanes.bytes(),
                taken: [0; CHUNKS],
                indices: Aligned([0; CHUNK]),
                values: Aligned([0; CHUNK]),
                last_flash_word: Aligned([last_flash_word.expect("a valid size") as u32; CHUNK]),
                rows: vectors.as_mut_ptr(),
                stride: stride * size_of::<Vector>(),
                constants: self.constants.as_ptr(),
                spill: spill.as_mut_ptr(),
                flash: flash.as_ptr(),
                chunks: lanes.chunks(),
            };
            // SAFETY: the buffer holds a function of this type, and the host has AVX2. The function
            // accesses only the rows and chunks that the caller has checked, its constants and
            // its spill slots. It limits every index to its window, and every offset to the flash.
            #[expect(unsafe_code)]
            let function =
                unsafe { std::mem::transmute::<*const u8, Function>(self.buffer.as_ptr()) };
            function(&raw mut state);
            let admitted = LaneSet::from_bytes(state.active);
            Outcome { admitted, taken: admitted & LaneSet::from_bytes(state.taken) }
        })
    }
}
