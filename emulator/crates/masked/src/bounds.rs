//! What is known about a value in every lane: its range, and the bits that can be set in it.

use faultlab_uop::{Op, defect};

use crate::node::low_bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub low: u32,
    pub high: u32,
    /// The bits that may be 1.
    pub ones: u32,
}

impl Bounds {
    pub const ANY: Self = Self { low: 0, high: u32::MAX, ones: u32::MAX };
    const FLAG: Self = Self { low: 0, high: 1, ones: 1 };

    pub fn exactly(value: u32) -> Self {
        Self { low: value, high: value, ones: value }
    }

    pub fn new(low: u32, high: u32, ones: u32) -> Self {
        let ones = ones & low_bits(32 - high.leading_zeros() as u8);
        Self { low, high: high.min(ones), ones }
    }

    pub fn with_bits(ones: u32) -> Self {
        Self { low: 0, high: ones, ones }
    }

    pub fn constant(self) -> Option<u32> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_flag(self) -> bool {
        self.high <= 1
    }

    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high), self.ones & other.ones)
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high), self.ones | other.ones)
    }

    /// Returns the bounds of a result that lies in `low..=high` before it is reduced to 32 bits,
    /// and has at least `zeros` trailing zeros.
    fn wrapped(low: u64, high: u64, zeros: u32) -> Self {
        let ones = u32::MAX.checked_shl(zeros).unwrap_or(0);
        if low >> 32 == high >> 32 || defect!("the range of a sum ignores its overflow") {
            Self::new(low as u32, high as u32, ones)
        } else {
            Self::with_bits(ones)
        }
    }

    pub fn field(self, shift: u8, width: u8) -> Self {
        let (low, high, mask) = (self.low >> shift, self.high >> shift, low_bits(width));
        let ones = self.ones >> shift & mask;
        if low & !mask == high & !mask {
            Self::new(low & mask, high & mask, ones)
        } else {
            Self::with_bits(ones)
        }
    }

    /// Returns the bounds of `op(x, y)`.
    pub fn of(op: Op, x: Self, y: Self) -> Self {
        let [x_low, x_high, y_low, y_high] = [x.low, x.high, y.low, y.high].map(u64::from);
        let zeros = (x.ones | y.ones).trailing_zeros();
        let decided = |holds: bool, fails: bool| {
            if holds || fails { Self::exactly(holds.into()) } else { Self::FLAG }
        };
        let are_apart = x.high < y.low || y.high < x.low;
        match (op, y.constant()) {
            (Op::Add, _) => Self::wrapped(x_low + y_low, x_high + y_high, zeros),
            (Op::Sub, _) => {
                Self::wrapped((1 << 32) + x_low - y_high, (1 << 32) + x_high - y_low, zeros)
            }
            (Op::Mul, _) => {
                let zeros = x.ones.trailing_zeros() + y.ones.trailing_zeros();
                Self::wrapped(x_low * y_low, x_high * y_high, zeros)
            }
            (Op::MulHigh, _) => Self::new(0, ((x_high * y_high) >> 32) as u32, u32::MAX),
            (Op::Shl, Some(by @ 0..32)) => Self::wrapped(x_low << by, x_high << by, by)
                .intersection(Self::with_bits(x.ones << by)),
            (Op::Shr | Op::Div, _) => Self::new(0, x.high, u32::MAX),
            (Op::And, _) => Self::new(0, x.high.min(y.high), x.ones & y.ones),
            (Op::AndNot, _) => Self::new(0, x.high, x.ones),
            (Op::Or, _) => {
                let high = x.high.saturating_add(y.high);
                Self::new(x.low.max(y.low), high, x.ones | y.ones)
            }
            (Op::Xor, _) => Self::with_bits(x.ones | y.ones),
            (Op::GeAddS8 | Op::GeAddS16 | Op::GeAddU8 | Op::GeAddU16, _)
            | (Op::GeSubS8 | Op::GeSubS16 | Op::GeSubU8 | Op::GeSubU16, _) => Self::with_bits(0xf),
            (Op::LeadingZeros, _) => Self::new(0, 32, u32::MAX),
            (Op::Equal, _) => decided(false, are_apart),
            (Op::Below, _) => decided(x.high < y.low, x.low >= y.high),
            (Op::AddCarry, _) => decided((x_low + y_low) >> 32 != 0, (x_high + y_high) >> 32 == 0),
            (Op::AddOverflow, _) => decided(false, (x_high + y_high) >> 31 == 0),
            (Op::SubOverflow, _) => decided(false, (x_high | y_high) >> 31 == 0),
            _ => Self::ANY,
        }
    }
}
