//! Applies a micro-operation to many lanes at once, with AVX2 or NEON where the host has them.
//!
//! A *row* is a slice with one value for each lane. The length of `results` must be a multiple of
//! [`CHUNK`], and the rows of the operands must be at least as long.
//!
//! Each function holds a loop for every operation, and is slow to compile. They are therefore never
//! inlined, and have a crate of their own.

use faultlab_uop::{Kernel, Op};
use multiversion::multiversion;

/// The number of lanes in an AVX2 vector.
pub const CHUNK: usize = 8;

/// Sets each result to `op(a, b + imm)`.
#[inline(never)]
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn row_row(op: Op, results: &mut [u32], a: &[u32], b: &[u32], imm: u32) {
    let lanes = whole_chunks(results);
    let (a, b) = (&a[..lanes], &b[..lanes]);
    op.specialise(Loop(&mut results[..lanes], |lane: usize| (a[lane], b[lane].wrapping_add(imm))));
}

/// Sets each result to `op(a, y)`.
#[inline(never)]
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn row_constant(op: Op, results: &mut [u32], a: &[u32], y: u32) {
    let lanes = whole_chunks(results);
    let a = &a[..lanes];
    op.specialise(Loop(&mut results[..lanes], |lane: usize| (a[lane], y)));
}

/// Sets each result to `op(x, b + imm)`.
#[inline(never)]
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn constant_row(op: Op, results: &mut [u32], x: u32, b: &[u32], imm: u32) {
    let lanes = whole_chunks(results);
    let b = &b[..lanes];
    op.specialise(Loop(&mut results[..lanes], |lane: usize| (x, b[lane].wrapping_add(imm))));
}

/// Returns the length of a row, in a form that tells the compiler that no lanes are left over.
#[inline(always)]
fn whole_chunks(row: &[u32]) -> usize {
    debug_assert_eq!(row.len() % CHUNK, 0);
    row.len() / CHUNK * CHUNK
}

/// The row of results, and a function that returns a lane's two operands.
struct Loop<'a, F>(&'a mut [u32], F);

impl<F: Fn(usize) -> (u32, u32)> Kernel for Loop<'_, F> {
    #[inline(always)]
    fn run(self, function: impl Fn(u32, u32) -> u32) {
        // With `zip`, the loop is vectorised well only in a build with link-time optimisation.
        for lane in 0..self.0.len() {
            let (x, y) = self.1(lane);
            self.0[lane] = function(x, y);
        }
    }
}
