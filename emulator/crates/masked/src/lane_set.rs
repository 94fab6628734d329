//! Sets of lanes.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, Sub};

use faultlab_uop::ones;
use faultlab_vector::CHUNK;

/// The most lanes in a batch.
pub const LANES: usize = 256;
pub const CHUNKS: usize = LANES / CHUNK;

/// A set of lanes. The operators `|`, `&` and `-` give the union, intersection and difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneSet([u64; LANES / 64]);

impl LaneSet {
    pub const EVERY_FOURTH_CHUNK: Self = Self([0xff_0000_00ff; LANES / 64]);

    /// Builds a set from a byte for each chunk, with a bit for each of the chunk's lanes.
    pub fn from_bytes(bytes: [u8; CHUNKS]) -> Self {
        Self(bytemuck::cast::<_, [u64; LANES / 64]>(bytes).map(u64::from_le))
    }

    pub fn bytes(self) -> [u8; CHUNKS] {
        bytemuck::cast(self.0.map(u64::to_le))
    }

    /// Returns a mask of the chunks that hold a lane of the set.
    pub fn chunks(self) -> u32 {
        const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        /// Multiplying by this moves the top bit of each byte into the top byte.
        const GATHER: u64 = 0x0002_0408_1020_4081;
        self.0.iter().rev().fold(0, |chunks, word| {
            let tops = (word | ((word & LOW) + LOW)) & !LOW;
            chunks << 8 | (tops.wrapping_mul(GATHER) >> 56) as u32
        })
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn first(self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word + self.0[word].trailing_zeros() as usize)
    }

    pub fn last(self) -> Option<usize> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some(64 * word + self.0[word].ilog2() as usize)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).flat_map(move |word| ones(self.0[word]).map(move |bit| 64 * word + bit))
    }

    pub fn of(lane: usize) -> Self {
        [lane].into_iter().collect()
    }
}

impl FromIterator<usize> for LaneSet {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> Self {
        let mut set = Self::default();
        lanes.into_iter().for_each(|lane| set.0[lane / 64] |= 1 << (lane % 64));
        set
    }
}

impl BitOr for LaneSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for LaneSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Sub for LaneSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] & !other.0[word]))
    }
}
