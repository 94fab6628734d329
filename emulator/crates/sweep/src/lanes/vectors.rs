//! The loops over all lanes, in forms that compile to vector instructions.

use faultlab_machine::memory::value_of;

pub const LANES: usize = 256;

const QUARTER: usize = LANES / 4;

pub type Words = [u32; LANES];

/// One byte for each lane. Byte `q` of each word belongs to quarter `q` of the lanes, so that
/// shifts are enough to convert between bytes and words.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Bytes([u32; QUARTER]);

impl Bytes {
    #[inline(always)]
    pub fn all(value: u8) -> Self {
        Self([u32::from_le_bytes([value; 4]); QUARTER])
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> u8 {
        (self.0[lane % QUARTER] >> (lane / QUARTER * 8)) as u8
    }

    #[inline(always)]
    pub fn invert(&mut self, lane: usize, bits: u8) {
        self.0[lane % QUARTER] ^= u32::from(bits) << (lane / QUARTER * 8);
    }

    /// Sets each lane to the byte at `shift` of its word. Returns whether any differs from `usual`.
    #[inline(always)]
    pub fn narrow(&mut self, words: &Words, shift: u32, usual: u8) -> bool {
        let mut unusual = 0;
        for k in 0..QUARTER {
            let byte = |quarter: usize| words[quarter * QUARTER + k] >> shift & 0xff;
            self.0[k] = byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
            unusual |= self.0[k] ^ u32::from_le_bytes([usual; 4]);
        }
        unusual != 0
    }

    /// Replaces each word with a function of it and of its lane's byte.
    #[inline(always)]
    pub fn widen(&self, words: &mut Words, merge: impl Fn(u32, u32) -> u32) {
        for k in 0..QUARTER {
            let packed = self.0[k];
            for quarter in 0..4 {
                let word = &mut words[quarter * QUARTER + k];
                *word = merge(*word, packed >> (8 * quarter) & 0xff);
            }
        }
    }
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
