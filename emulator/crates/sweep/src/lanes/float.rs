//! Floating-point functions in lanes. `faultlab_uop::float` describes their micro-operations.

use faultlab_uop::Uop;
use faultlab_uop::float::{self, OPERAND_WORDS, OPERANDS, RESULT_WORDS};

use super::rows::LANES;

type Words = [u32; LANES];

/// A micro-operation with its golden operands.
pub struct Operation {
    pub uop: Uop,
    pub x: u32,
    pub y: u32,
}

/// The operand and result words of the current floating-point function.
pub struct FloatRows {
    golden: [u32; OPERAND_WORDS],
    /// Whether each operand word has a row. One that has none is golden in every lane.
    has_row: [bool; OPERAND_WORDS],
    operands: [Words; OPERAND_WORDS],
    results: [Words; RESULT_WORDS],
    /// Whether each result word differs from the golden run's in some lane.
    differs: [bool; RESULT_WORDS],
}

impl FloatRows {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            golden: [0; OPERAND_WORDS],
            has_row: [false; OPERAND_WORDS],
            operands: [[0; LANES]; OPERAND_WORDS],
            results: [[0; LANES]; RESULT_WORDS],
            differs: [false; RESULT_WORDS],
        })
    }

    /// Executes an `Op::FloatOperands`, given the rows of its operands.
    pub fn set_operands(&mut self, op: &Operation, rows: [Option<&[u32]>; 2]) {
        let first = usize::from(op.uop.dst) - OPERANDS;
        for (word, (golden, row)) in (first..).zip([op.x, op.y].into_iter().zip(rows)) {
            (self.golden[word], self.has_row[word]) = (golden, row.is_some());
            if let Some(row) = row {
                self.operands[word][..row.len()].copy_from_slice(row);
            }
        }
    }

    /// Executes an `Op::Float` in the first `lanes` lanes. `mode` is the row of the FPSCR's mode
    /// bits. Returns the row of the result's low word, unless all result words are golden.
    pub fn compute(
        &mut self,
        op: &Operation,
        mode: Option<&[u32]>,
        lanes: usize,
    ) -> Option<&Words> {
        self.has_row[float::operand_words(op.y)..].fill(false);
        if mode.is_none() && !self.has_row.contains(&true) {
            return None;
        }
        let golden = float::evaluate(op.y, self.golden);
        self.differs = [false; RESULT_WORDS];
        self.results.iter_mut().zip(golden).for_each(|(row, value)| row.fill(value));
        for lane in 0..lanes {
            let control = mode.map_or(op.y, |row| row[lane].wrapping_add(op.uop.imm));
            let mut words = self.golden;
            for k in (0..OPERAND_WORDS).filter(|&k| self.has_row[k]) {
                words[k] = self.operands[k][lane];
            }
            if control != op.y || words != self.golden {
                for (k, value) in float::evaluate(control, words).into_iter().enumerate() {
                    self.results[k][lane] = value;
                    self.differs[k] |= value != golden[k];
                }
            }
        }
        self.differs.contains(&true).then_some(&self.results[0])
    }

    /// Returns the row that an `Op::FloatPart` copies, unless it is golden in every lane.
    pub fn part(&self, op: &Operation) -> Option<&Words> {
        self.differs[op.y as usize].then_some(&self.results[op.y as usize])
    }
}
