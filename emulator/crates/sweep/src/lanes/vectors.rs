//! The loops over lanes that move data, in forms that compile to vector instructions.

use faultlab_machine::memory::value_of;

/// Sets each lane to the bits of `mask` from its shifted source, and to the other bits of `rest`.
#[inline(always)]
pub fn extract(lanes: &mut [u32], source: &[u32], shift: u32, mask: u32, rest: u32) {
    let source = &source[..lanes.len()];
    for lane in 0..lanes.len() {
        lanes[lane] = source[lane] >> shift & mask | rest & !mask;
    }
}

/// Replaces the bits of `mask` in each lane with those of its source, which `aligned` shifts into
/// place. Returns whether any of these bits differs from `usual`.
#[inline(always)]
pub fn insert(
    lanes: &mut [u32],
    mask: u32,
    source: &[u32],
    aligned: impl Fn(u32) -> u32,
    usual: u32,
) -> bool {
    let (source, mut unusual) = (&source[..lanes.len()], 0);
    for lane in 0..lanes.len() {
        let value = aligned(source[lane]);
        lanes[lane] = lanes[lane] & !mask | value & mask;
        unusual |= value ^ usual;
    }
    unusual & mask != 0
}

/// Replaces each address in `row` with the table's entry at that address. Returns false and changes
/// nothing if an address lies outside the table, or is aligned differently from `recorded`.
#[inline(always)]
pub fn look_up<const WIDTH: usize>(
    row: &mut [u32],
    table: &[u8],
    start: u32,
    recorded: u32,
) -> bool {
    let (mut nearest, mut furthest, mut skew) = (u32::MAX, 0, 0);
    for at in &*row {
        let inside = at.wrapping_sub(start);
        (nearest, furthest) = (nearest.min(inside), furthest.max(inside));
        skew |= at ^ recorded;
    }
    if furthest as usize + WIDTH > table.len() || skew as usize % WIDTH != 0 {
        return false;
    }
    // If all addresses lie within 256 entries, a one-byte index avoids the bounds checks.
    let span = 256 * WIDTH;
    let first = (furthest as usize + WIDTH).saturating_sub(span).max(nearest as usize % WIDTH);
    if let Some(entries) = table.get(first..first + span).filter(|_| first <= nearest as usize) {
        let base = start.wrapping_add(first as u32);
        for value in row {
            let index = usize::from((value.wrapping_sub(base) / WIDTH as u32) as u8);
            *value = value_of(&entries[index * WIDTH..][..WIDTH]);
        }
    } else {
        for value in row {
            *value = value_of(&table[value.wrapping_sub(start) as usize..][..WIDTH]);
        }
    }
    true
}
