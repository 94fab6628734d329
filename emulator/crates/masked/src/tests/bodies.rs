//! Runs nodes with the interpreter and with the compiler, and compares both with one lane at a time.

use std::array::from_fn;

use faultlab_machine::memory::value_of;
use faultlab_uop::float::{self, OPERANDS, RESULTS};

use crate::lane_set::LaneSet;
use crate::node::{Node, Value, Window};
use crate::rows::{FIRST_RAM_ROW, FLOAT_CONTROL, Row, Rows, SCRATCH, WORDS_PER_LINE};
use crate::trace::{Body, Outcome};

pub const FLASH_SIZE: u32 = 300;

/// The contents of each row in one lane.
pub type Lane = Vec<u32>;

/// Returns a lane with at least `ram_rows` rows of RAM.
pub fn lane_of(ram_rows: usize, contents: impl FnMut(Row) -> u32) -> Lane {
    (0..FIRST_RAM_ROW + (ram_rows as Row).next_multiple_of(WORDS_PER_LINE)).map(contents).collect()
}

/// Returns the lanes of `0..count` whose bits are set in the repeated `pattern`.
pub fn lanes_in(pattern: u64, count: usize) -> LaneSet {
    (0..count).filter(|lane| pattern >> (lane % 64) & 1 != 0).collect()
}

fn flash() -> Vec<u8> {
    (0..FLASH_SIZE).map(|offset| (offset * 37 % 251) as u8).collect()
}

/// Runs the nodes on one lane. Returns `None` if it is not admitted, or else whether it branches.
pub fn evaluate(nodes: &[Node], rows: &mut Lane) -> Option<bool> {
    let (mut values, mut taken, flash) = (Vec::with_capacity(nodes.len()), false, flash());
    for &node in nodes {
        let get = |value: Value| value.constant().unwrap_or_else(|| values[value.index().unwrap()]);
        let row_in = |window: Window, index| {
            assert!(get(index) < window.count, "the test has an index outside its window");
            (window.first + get(index)) as usize
        };
        let mut result = 0;
        match node {
            Node::Input(row) | Node::Load(row) => result = rows[row as usize],
            Node::Compute(op, a, b) => result = op.apply(get(a), get(b)),
            Node::Field(a, shift, width) => result = get(a) >> shift & u32::MAX >> (32 - width),
            Node::Select(test, a, b) => result = get([b, a][get(test) as usize]),
            Node::Flash(offset) => result = value_of(&flash[get(offset) as usize..][..4]),
            Node::Gather(window, index) => result = rows[row_in(window, index)],
            Node::Store(row, value) => rows[row as usize] = get(value),
            Node::Scatter(window, index, value) => rows[row_in(window, index)] = get(value),
            Node::Float => {
                let operands = from_fn(|word| rows[OPERANDS + word]);
                let results = float::evaluate(rows[FLOAT_CONTROL as usize], operands);
                rows[RESULTS..][..results.len()].copy_from_slice(&results);
            }
            Node::Admit(violation) if get(violation) != 0 => return None,
            Node::Admit(_) => {}
            Node::Branch(test) => taken = get(test) != 0,
        }
        values.push(result);
    }
    Some(taken)
}

/// Requires both kinds of body to run the `active` lanes as `evaluate` does, and to keep the others.
pub fn check(nodes: &[Node], lanes: &[Lane], active: LaneSet, case: &str) {
    let (mut expected, mut ends) = (lanes.to_vec(), vec![None; lanes.len()]);
    active.iter().for_each(|lane| ends[lane] = evaluate(nodes, &mut expected[lane]));
    let outcome = Outcome {
        admitted: active.iter().filter(|&lane| ends[lane].is_some()).collect(),
        taken: active.iter().filter(|&lane| ends[lane] == Some(true)).collect(),
    };
    let count = lanes[0].len() as Row;
    let mut rows = Rows::new(((count - FIRST_RAM_ROW) / WORDS_PER_LINE) as usize);
    let mut body = Body::Interpreted(nodes.to_vec());
    for kind in ["interpreted", "compiled"] {
        lanes.iter().enumerate().for_each(|(lane, contents)| rows.set_first(lane, contents));
        assert_eq!(body.run(&mut rows, &flash(), active), outcome, "{case}, {kind}");
        for (lane, expected) in expected.iter().enumerate() {
            let chunk = rows.chunk(lane / 8);
            for row in (0..SCRATCH).chain(FIRST_RAM_ROW..count) {
                let (found, expected) = (chunk[row as usize][lane % 8], expected[row as usize]);
                assert!(
                    found == expected,
                    "{case}, {kind}: lane {lane} has {found:#x} in row {row}, not {expected:#x}"
                );
            }
        }
        body.compile();
    }
    #[cfg(all(target_arch = "x86_64", unix))]
    assert_eq!(matches!(body, Body::Compiled(_)), is_x86_feature_detected!("avx2"));
}
