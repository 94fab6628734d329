//! The algebraic rules of the graph. They also reduce the micro-operations to a smaller set.

use faultlab_uop::{Op, defect};

use crate::graph::Graph;
use crate::node::Value::Constant;
use crate::node::{Node, Value, low_bits};

impl Graph {
    /// Returns a simpler form of `op(a, b)`. If the operation commutes, `a` is not a constant.
    pub(crate) fn simplify(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        use Op::{Add, AddCarry, And, AndNot, Below, Equal, Or, Shl, Shr, Sub, Xor};
        let mut field_of = |op, shift, width| {
            let whole = self.compute(op, a, b);
            Some(self.field(whole, shift, width))
        };
        match op {
            Op::Add8 => field_of(Add, 0, 8),
            Op::Add16 => field_of(Add, 0, 16),
            Op::AddHigh => field_of(Add, 8, 8),
            Op::Sub8 => field_of(Sub, 0, 8),
            Op::Bit => field_of(Shr, 0, 1),
            Op::VariableTime => Some(a),
            Op::Differ | Op::NotBelow => {
                let opposite = self.compute(if op == Op::Differ { Equal } else { Below }, a, b);
                Some(self.not(opposite))
            }
            Op::OrNot => {
                let inverse = self.compute(Xor, b, Constant(u32::MAX));
                Some(self.compute(Or, a, inverse))
            }
            Op::Pair => {
                let high = self.compute(Shl, b, Constant(8));
                Some(self.compute(Or, a, high))
            }
            Sub | Xor | AndNot | Below if a == b => Some(Constant(0)),
            And | Or if a == b => Some(a),
            Equal if a == b => Some(Constant(1)),
            _ if b.constant().is_some() => self.simplify_with_constant(op, a, b.constant()?),
            Or => self.join_fields(a, b).or_else(|| self.join_fields(b, a)),
            // A sum is below one of its terms exactly if it has carried.
            Below => match self.node(a)? {
                Node::Compute(Add, x, y) if x == b || y == b => Some(self.compute(AddCarry, x, y)),
                _ => None,
            },
            _ => None,
        }
    }

    fn simplify_with_constant(&mut self, op: Op, a: Value, constant: u32) -> Option<Value> {
        use Op::{Add, And, AndNot, Equal, Mul, Or, Ror, Sar, Shl, Shr, SignExtend, Sub, Xor};
        let (bounds, node) = (self.bounds(a), self.node(a)?);
        Some(match (op, constant, node) {
            (Add | Or | Xor | Shl | Sar | Ror | SignExtend, 0, _) | (Mul, 1, _) => a,
            (Shl | Shr, 32.., _) => Constant(0),
            (Sub, ..) => self.compute(Add, a, Constant(constant.wrapping_neg())),
            (AndNot, ..) => self.compute(And, a, Constant(!constant)),
            (Shr, ..) => self.field(a, constant as u8, 32),
            (Sar, ..) if bounds.high >> 31 == 0 => self.compute(Shr, a, Constant(constant)),
            (Mul | Op::Div, ..) if constant.is_power_of_two() => {
                self.compute(if op == Mul { Shl } else { Shr }, a, Constant(constant.ilog2()))
            }
            (And, ..) if bounds.ones & !constant == 0 => a,
            (And, 1.., _) if constant & constant.wrapping_add(1) == 0 => {
                self.field(a, 0, constant.count_ones() as u8)
            }
            (Add | Xor | And | Or, _, Node::Compute(inner, x, Constant(first))) if inner == op => {
                self.compute(op, x, Constant(op.apply(first, constant)))
            }
            (Equal, 0, _) if bounds.is_flag() => self.not(a),
            (Equal, 1, _) if bounds.is_flag() => a,
            (Equal, 0, Node::Compute(Sub | Xor, x, y)) => self.compute(Equal, x, y),
            (Equal | Op::Below, _, Node::Select(test, x @ Constant(_), y @ Constant(_))) => {
                let [x, y] = [x, y].map(|each| self.compute(op, each, Constant(constant)));
                self.select(test, x, y)
            }
            (SignExtend, 1..32, _) if bounds.high >> (31 - constant) == 0 => a,
            (SignExtend, 1..32, Node::Field(x, shift, width)) if width == 32 - constant as u8 => {
                match shift {
                    0 => self.compute(SignExtend, x, Constant(constant)),
                    _ if shift + width == 32 => self.compute(Sar, x, Constant(constant)),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// Recognises two adjacent fields of one value that are put together again.
    fn join_fields(&mut self, low: Value, high: Value) -> Option<Value> {
        let Node::Field(whole, shift, width) = self.node(low)? else { return None };
        let Node::Compute(Op::Shl, high, Constant(by)) = self.node(high)? else { return None };
        let Node::Field(other, next, more) = self.node(high)? else { return None };
        let are_adjacent = whole == other && by == u32::from(width) && next == shift + width;
        are_adjacent.then(|| self.field(whole, shift, width + more))
    }

    pub(crate) fn simplify_field(&mut self, value: Value, shift: u8, width: u8) -> Option<Value> {
        let (end, node) = (shift + width, self.node(value)?);
        if shift == 0 && self.bounds(value).ones & !low_bits(width) == 0 {
            return Some(self.resolve(value));
        }
        let (inner, shift, width) = match node {
            Node::Field(inner, first, size) if shift < size => {
                (inner, first + shift, width.min(size - shift))
            }
            Node::Compute(Op::SignExtend, inner, Constant(by @ 0..32))
                if end <= 32 - by as u8 || defect!("a field ignores a sign extension") =>
            {
                (inner, shift, width)
            }
            Node::Compute(Op::Sar, inner, Constant(by @ 0..32)) if end <= 32 - by as u8 => {
                (inner, shift + by as u8, width)
            }
            Node::Compute(Op::Shl, inner, Constant(by @ 0..32)) if shift >= by as u8 => {
                (inner, shift - by as u8, width)
            }
            // The low bits of a sum depend only on the low bits of its terms.
            Node::Compute(Op::Add, term, offset @ Constant(_)) => match self.node(term)? {
                Node::Field(inner, 0, size) if size >= end.max(16) => {
                    (self.compute(Op::Add, inner, offset), shift, width)
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(self.field(inner, shift, width))
    }
}
