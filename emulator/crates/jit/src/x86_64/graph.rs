//! The values of a path in static single assignment form, simplified as they are added.

use faultlab_uop::{Op, Slot};
use rustc_hash::FxHashMap;

/// The index of a node. The operands of a node have lower indices than the node itself.
pub type Value = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Constant(u32),
    /// What a slot holds at the start of the path.
    Input(Slot),
    /// The result of a step, such as a load.
    Result,
    Binary(Op, Value, Value),
}

/// How a condition compares its `x` with its `y`.
#[derive(Clone, Copy)]
pub enum Test {
    Equal,
    Below,
    Above,
    SignedLess,
    SignedGreater,
    /// `x & y` is not 0.
    ShareBits,
}

/// A condition that holds if its test gives `expected`.
#[derive(Clone, Copy)]
pub struct Condition {
    pub test: Test,
    pub x: Value,
    pub y: Value,
    pub expected: bool,
}

impl Condition {
    /// Returns this condition if `keep` is true, and otherwise its negation.
    pub fn holding(self, keep: bool) -> Self {
        Self { expected: self.expected == keep, ..self }
    }
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// For each value, the bits that may be 1.
    bits: Vec<u32>,
    constants: FxHashMap<u32, Value>,
    binaries: FxHashMap<(u8, u32, u32), Value>,
}

pub fn is_commutative(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Mul | MulHigh | MulHighSigned | And | Or | Xor | Equal | Differ)
}

impl Graph {
    /// Adds a node whose value has no bits set outside `bits`.
    pub fn add(&mut self, node: Node, bits: u32) -> Value {
        self.nodes.push(node);
        self.bits.push(bits);
        self.nodes.len() - 1
    }

    pub fn constant(&mut self, constant: u32) -> Value {
        let next = self.nodes.len();
        let value = *self.constants.entry(constant).or_insert(next);
        if value == next { self.add(Node::Constant(constant), constant) } else { value }
    }

    pub fn as_constant(&self, value: Value) -> Option<u32> {
        if let Node::Constant(constant) = self.nodes[value] { Some(constant) } else { None }
    }

    /// Returns the bits that may be 1 in a value.
    pub fn bits(&self, value: Value) -> u32 {
        self.bits[value]
    }

    /// Returns the operands of `value` if it applies `op` to a value and a constant.
    pub fn split(&self, op: Op, value: Value) -> Option<(Value, u32)> {
        match self.nodes[value] {
            Node::Binary(found, x, y) if found == op => Some((x, self.as_constant(y)?)),
            _ => None,
        }
    }

    pub fn with_constant(&mut self, op: Op, x: Value, y: u32) -> Value {
        let y = self.constant(y);
        self.binary(op, x, y)
    }

    /// Returns a value that equals `op.apply(x, y)`.
    pub fn binary(&mut self, op: Op, mut x: Value, mut y: Value) -> Value {
        match (self.as_constant(x), self.as_constant(y)) {
            (Some(x), Some(y)) => return self.constant(op.apply(x, y)),
            (Some(_), None) if is_commutative(op) => (x, y) = (y, x),
            _ => {}
        }
        let simpler = self.as_constant(y).and_then(|y| self.simplify_with_constant(op, x, y));
        simpler.or_else(|| self.simplify(op, x, y)).unwrap_or_else(|| self.share(op, x, y))
    }

    /// Adds an operation as it is, unless the graph already has it.
    fn share(&mut self, op: Op, x: Value, y: Value) -> Value {
        let next = self.nodes.len();
        let value = *self.binaries.entry((op as u8, x as u32, y as u32)).or_insert(next);
        if value == next { self.add(Node::Binary(op, x, y), self.bits_of(op, x, y)) } else { value }
    }

    fn bits_of(&self, op: Op, x: Value, y: Value) -> u32 {
        use Op::*;
        let (left, right) = (self.bits[x], self.bits[y]);
        let up_to = |most: u32| u32::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        match op {
            Equal | Differ | Below | NotBelow | AddOverflow | SubOverflow => 1,
            And => left & right,
            Or | Xor => left | right,
            Add => up_to(left.saturating_add(right)),
            Mul => up_to(left.saturating_mul(right)),
            AddHigh => 0xff,
            Shl | Shr if self.as_constant(y).is_some() => op.apply(left, right),
            _ => u32::MAX,
        }
    }

    fn simplify_with_constant(&mut self, op: Op, x: Value, y: u32) -> Option<Value> {
        use Op::*;
        Some(match op {
            Add | Or | Xor | Shl | Shr | Sar | Ror | SignExtend if y == 0 => x,
            Shl | Shr | And if op.apply(self.bits[x], y) == 0 => self.constant(0),
            And if self.bits[x] & !y == 0 => x,
            Sub => self.with_constant(Add, x, y.wrapping_neg()),
            AndNot => self.with_constant(And, x, !y),
            OrNot => self.with_constant(Or, x, !y),
            Add | Xor => {
                let (inner, first) = self.split(op, x)?;
                self.with_constant(op, inner, op.apply(first, y))
            }
            And => {
                let wider = self.without_mask(x, y)?;
                self.with_constant(And, wider, y)
            }
            _ => return None,
        })
    }

    /// Returns a simpler value that equals `value` in the bits of `used`, and in all lower bits.
    fn without_mask(&mut self, value: Value, used: u32) -> Option<Value> {
        let (masked, addend) = self.split(Op::Add, value).unwrap_or((value, 0));
        let (inner, mask) = self.split(Op::And, masked)?;
        let keeps_all = mask.trailing_ones() >= u32::BITS - used.leading_zeros();
        keeps_all.then(|| self.with_constant(Op::Add, inner, addend))
    }

    /// Expresses an operation by more basic ones, whose results other operations can share.
    fn simplify(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        use Op::*;
        let mut masked = |op, mask| {
            let wide = self.binary(op, x, y);
            self.with_constant(And, wide, mask)
        };
        Some(match op {
            Add8 => masked(Add, 0xff),
            Add16 => masked(Add, 0xffff),
            Sub8 => masked(Sub, 0xff),
            Bit => masked(Shr, 1),
            VariableTime => x,
            And | Or if x == y => x,
            Sub | Xor if x == y => self.constant(0),
            AddCarry => {
                let sum = self.binary(Add, x, y);
                self.binary(Below, sum, x)
            }
            // In the graph, the `y` of this operation is always 0.
            AddHigh => {
                let sum = self.binary(Add, x, y);
                let (sum, zero) = (self.without_mask(sum, 0xffff).unwrap_or(sum), self.constant(0));
                self.share(AddHigh, sum, zero)
            }
            // An 8-bit core splits a pointer after each change, and joins it for each access.
            Pair => match (self.split(And, x), self.split(AddHigh, y)) {
                (Some((word, 0xff)), Some((same, 0))) if word == same => {
                    self.with_constant(And, word, 0xffff)
                }
                _ => {
                    let high = self.with_constant(Shl, y, 8);
                    self.binary(Or, x, high)
                }
            },
            _ => return None,
        })
    }

    /// Returns the condition `x != y`. If these are flags, it compares what they were computed from.
    pub fn differ(&mut self, x: Value, y: Value) -> Condition {
        if self.as_constant(y) == Some(0) {
            return self.is_nonzero(x);
        }
        let plain = Condition { test: Test::Equal, x, y, expected: false };
        self.signed_less(x, y).unwrap_or(plain)
    }

    pub fn is_nonzero(&mut self, value: Value) -> Condition {
        let plain = Condition { test: Test::ShareBits, x: value, y: value, expected: true };
        let Node::Binary(op, x, y) = self.nodes[value] else { return plain };
        let condition = |test, x, y, expected| Condition { test, x, y, expected };
        match (op, self.nodes[x]) {
            (Op::Equal, _) => self.differ(x, y).holding(false),
            (Op::Differ | Op::Xor | Op::Sub, _) => self.differ(x, y),
            (Op::Below | Op::NotBelow, _) => condition(Test::Below, x, y, op == Op::Below),
            (Op::And, _) => condition(Test::ShareBits, x, y, true),
            (Op::AndNot, Node::Binary(Op::NotBelow, a, b)) if y == self.binary(Op::Equal, a, b) => {
                condition(Test::Above, a, b, true)
            }
            (Op::Or, Node::Binary(Op::Xor, negative, overflow)) => {
                let less = self.signed_less(negative, overflow);
                let less = less.filter(|less| y == self.binary(Op::Equal, less.x, less.y));
                less.map_or(plain, |less| condition(Test::SignedGreater, less.x, less.y, false))
            }
            _ => plain,
        }
    }

    /// Returns the condition `negative != overflow`, if these are the flags of one subtraction.
    fn signed_less(&mut self, negative: Value, overflow: Value) -> Option<Condition> {
        let Node::Binary(Op::SubOverflow, x, y) = self.nodes[overflow] else { return None };
        let difference = self.binary(Op::Sub, x, y);
        let is_sign = negative == self.with_constant(Op::Shr, difference, 31);
        is_sign.then_some(Condition { test: Test::SignedLess, x, y, expected: true })
    }

    /// Returns a condition that holds whenever `condition` does, and may be cheaper. A comparison
    /// of several bytes for equality becomes one of the lowest bytes.
    pub fn weakened(&mut self, condition: Condition) -> Condition {
        match condition {
            Condition { test: Test::Below, y, expected: true, .. }
                if self.bits[y] == 1 && self.as_constant(y).is_none() =>
            {
                let necessary = self.is_nonzero(y);
                self.weakened(necessary)
            }
            _ => condition,
        }
    }

    /// Returns whether a condition holds, if its operands are constants.
    pub fn outcome(&self, condition: Condition) -> Option<bool> {
        let (x, y) = (self.as_constant(condition.x)?, self.as_constant(condition.y)?);
        let result = match condition.test {
            Test::Equal => x == y,
            Test::Below => x < y,
            Test::Above => x > y,
            Test::SignedLess => (x as i32) < y as i32,
            Test::SignedGreater => x as i32 > y as i32,
            Test::ShareBits => x & y != 0,
        };
        Some(result == condition.expected)
    }
}
