//! The vector loops, against the scalar definition of each operation.

use faultlab_uop::Op;
use faultlab_vector::{CHUNK, constant_row, row_constant, row_row};

const EDGES: [u32; 12] =
    [0, 1, 7, 31, 32, 255, 0x8000, 0x7f80_01ff, 0x7fff_ffff, 1 << 31, 0xdead_beef, u32::MAX];
const IMM: u32 = 3;

#[test]
fn every_operation_gives_its_scalar_result_in_each_lane() {
    let a: Vec<u32> = EDGES.iter().flat_map(|&x| [x; EDGES.len()]).collect();
    let b = EDGES.map(|y| y.wrapping_sub(IMM)).repeat(EDGES.len());
    for (&op, lanes) in Op::ALL.iter().flat_map(|op| [(op, CHUNK), (op, a.len())]) {
        let expected = |x: Option<u32>, y: Option<u32>| -> Vec<u32> {
            let result =
                |k: usize| op.apply(x.unwrap_or(a[k]), y.unwrap_or(b[k].wrapping_add(IMM)));
            (0..lanes).map(result).collect()
        };
        let mut results = vec![0; lanes];
        row_row(op, &mut results, &a, &b, IMM);
        assert_eq!(results, expected(None, None), "{op:?}");
        for constant in EDGES {
            row_constant(op, &mut results, &a, constant);
            assert_eq!(results, expected(None, Some(constant)), "{op:?}");
            constant_row(op, &mut results, constant, &b, IMM);
            assert_eq!(results, expected(Some(constant), None), "{op:?}");
        }
    }
}
