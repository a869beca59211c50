//! The values of a cycle, each defined once, with the rewrites that keep wide words in memory.

use gatecl_netlist::{Bits, Expressions, Op, Rewritten, mask, rewrite};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Definition, Expr, Place, Slot, Value, storage_bytes};

/// How far a rewrite looks into an expression, which bounds its time and its stack.
const REACH: u32 = 5;

#[derive(Default)]
pub struct Graph {
    pub values: Vec<Definition>,
    known: FxHashMap<Definition, Value>,
    /// The vector that each list of lanes has become.
    pub(crate) packs: FxHashMap<Vec<Value>, Value>,
}

impl Expressions for Graph {
    type Id = Value;

    fn width(&self, value: Value) -> u32 {
        self.width(value)
    }

    fn op(&self, value: Value) -> Option<(&Op, &[Value])> {
        self.as_op(value)
    }
}

impl Graph {
    pub fn width(&self, value: Value) -> u32 {
        self.values[value.0 as usize].width
    }

    pub fn as_op(&self, value: Value) -> Option<(&Op, &[Value])> {
        match &self.values[value.0 as usize].expr {
            Expr::Op(op, operands) => Some((op, operands)),
            _ => None,
        }
    }

    pub fn is(&self, value: Value, number: u128) -> bool {
        matches!(self.as_op(value), Some((Op::Const(bits), _)) if *bits == number.into())
    }

    pub fn define(&mut self, width: u32, expr: Expr) -> Value {
        *self.known.entry(Definition { width, expr }).or_insert_with_key(|definition| {
            self.values.push(definition.clone());
            Value(self.values.len() as u32 - 1)
        })
    }

    pub fn plain(&mut self, op: Op, width: u32, operands: &[Value]) -> Value {
        self.define(width, Expr::Op(op, operands.into()))
    }

    pub fn op(&mut self, op: Op, width: u32, operands: &[Value]) -> Value {
        match (&op, operands) {
            (&Op::Slice { low }, &[word]) => self.slice_within(REACH, word, low, width),
            (&Op::Extract { stride }, &[word, index]) => self.extract(REACH, word, index, stride, width),
            (Op::Concat, parts) => self.packed_concat(parts).unwrap_or_else(|| self.plain(op, width, parts)),
            (Op::And, &[a, b]) if width == 1 => self.and(a, b),
            _ => self.plain(op, width, operands),
        }
    }

    /// As [`Graph::op`], for operands that may have turned out constant.
    pub fn simplest(&mut self, op: Op, width: u32, operands: SmallVec<[Value; 3]>) -> Value {
        match rewrite(self, op, width, operands) {
            Rewritten::Same(value) => value,
            Rewritten::Op(op, operands) => self.op(op, width, &operands),
        }
    }

    pub fn bits(&mut self, width: u32, bits: Bits) -> Value {
        self.plain(Op::Const(bits), width, &[])
    }

    pub fn constant(&mut self, width: u32, number: u64) -> Value {
        self.bits(width, u128::from(number).into())
    }

    pub fn load(&mut self, width: u32, place: Place) -> Value {
        self.define(width, Expr::Load(place))
    }

    pub fn read(&mut self, slot: Slot) -> Value {
        self.load(slot.width, slot.place(None))
    }

    /// For a place whose bytes hold more than the value.
    pub fn load_part(&mut self, place: Place, low: u32, width: u32) -> Value {
        let loaded = 8 * storage_bytes(low + width) as u32;
        let word = self.load(loaded, place);
        if width == loaded { word } else { self.plain(Op::Slice { low }, width, &[word]) }
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        if a == b || self.is(a, 0) || self.is(b, 1) {
            a
        } else if self.is(b, 0) || self.is(a, 1) {
            b
        } else {
            self.plain(Op::And, 1, &[a.min(b), a.max(b)])
        }
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        if self.is(a, 0) { b } else { self.plain(Op::Or, self.width(a), &[a, b]) }
    }

    pub fn not(&mut self, bit: Value) -> Value {
        match self.as_op(bit) {
            Some((Op::Not, &[inner])) => inner,
            Some((Op::Const(bits), _)) => self.constant(1, bits.is_zero().into()),
            _ => self.plain(Op::Not, 1, &[bit]),
        }
    }

    pub fn equals(&mut self, value: Value, number: u64) -> Value {
        let number = self.constant(self.width(value), number);
        self.plain(Op::Eq, 1, &[value, number])
    }

    pub fn with_constant(&mut self, op: Op, value: Value, number: u64) -> Value {
        let width = self.width(value);
        let number = self.constant(width, number);
        self.plain(op, width, &[value, number])
    }

    pub fn resize(&mut self, value: Value, width: u32) -> Value {
        if width > self.width(value) {
            self.plain(Op::ZExt, width, &[value])
        } else {
            self.slice(value, 0, width)
        }
    }

    pub fn slice(&mut self, word: Value, low: u32, width: u32) -> Value {
        self.slice_within(REACH, word, low, width)
    }

    fn slice_within(&mut self, reach: u32, word: Value, low: u32, width: u32) -> Value {
        let Definition { width: whole, expr } = self.values[word.0 as usize].clone();
        if width == whole {
            return word;
        }
        match expr {
            _ if whole <= 64 || reach == 0 => {}
            Expr::Load(place) if low % 8 + width <= 64 || low.is_multiple_of(8) => {
                return self.load_part(
                    Place { offset: place.offset + low as usize / 8, ..place },
                    low % 8,
                    width,
                );
            }
            Expr::Op(Op::Mux, operands) if width <= 64 => {
                let [then, otherwise] =
                    [1, 2].map(|it| self.slice_within(reach - 1, operands[it], low, width));
                return self.plain(Op::Mux, width, &[operands[0], then, otherwise]);
            }
            Expr::Op(Op::Concat, operands) => {
                let (mut parts, mut start) = (Vec::new(), 0);
                for part in operands {
                    let end = start + self.width(part);
                    let (from, to) = (low.max(start), (low + width).min(end));
                    if from < to {
                        parts.push(self.slice_within(reach - 1, part, from - start, to - from));
                    }
                    start = end;
                }
                return if let [only] = parts[..] { only } else { self.plain(Op::Concat, width, &parts) };
            }
            _ => {}
        }
        self.plain(Op::Slice { low }, width, &[word])
    }

    fn extract(&mut self, reach: u32, word: Value, index: Value, stride: u32, width: u32) -> Value {
        let Definition { width: whole, expr } = self.values[word.0 as usize].clone();
        let last_index = (1u64 << self.width(index).min(31)) - 1;
        let stays_inside = last_index * u64::from(stride) + u64::from(width) <= u64::from(whole);
        match expr {
            _ if whole <= 64 || reach == 0 => {}
            Expr::Load(place) if stays_inside && stride.is_multiple_of(8) && stride > 0 => {
                let stride = stride as usize / 8;
                let place = match place.index {
                    None => Place { index: Some(index), stride, ..place },
                    Some(outer) => {
                        let terms = [(outer, place.stride), (index, stride)].map(|(index, stride)| {
                            let index = self.resize(index, 32);
                            self.with_constant(Op::Mul { signed: false }, index, stride as u64)
                        });
                        Place { index: Some(self.plain(Op::Add, 32, &terms)), stride: 1, ..place }
                    }
                };
                return self.load_part(place, 0, width);
            }
            Expr::Op(Op::Mux, operands) if width <= 64 => {
                let [then, otherwise] =
                    [1, 2].map(|it| self.extract(reach - 1, operands[it], index, stride, width));
                return self.plain(Op::Mux, width, &[operands[0], then, otherwise]);
            }
            _ => {}
        }
        self.plain(Op::Extract { stride }, width, &[word, index])
    }

    /// If `next` only counts up and down from `value`: when each step happens, and what it adds.
    pub fn steps_from(&mut self, value: Value, next: Value) -> Option<Vec<(Value, Value)>> {
        let width = Some(self.width(value)).filter(|width| (2..=64).contains(width))?;
        let (mut terms, mut steps, mut starts) = (vec![(next, true)], Vec::new(), 0);
        for _ in 0..4 * REACH {
            let Some((term, up)) = terms.pop() else { break };
            let (when, size) = match self.as_op(term) {
                _ if term == value && up => {
                    starts += 1;
                    continue;
                }
                Some((op @ (Op::Add | Op::Sub), &[a, b])) => {
                    terms.extend([(a, up), (b, up == (*op == Op::Add))]);
                    continue;
                }
                Some((Op::ZExt, &[bit])) if self.width(bit) == 1 => (Some(bit), 1),
                Some((Op::Const(bits), _)) => (None, bits.word(0)),
                _ => return None,
            };
            steps.extend((size != 0).then_some((when, if up { size } else { size.wrapping_neg() })));
        }
        let step = |(when, size): (Option<Value>, u64)| {
            (when.unwrap_or_else(|| self.constant(1, 1)), self.constant(width, size & mask(width)))
        };
        (terms.is_empty() && starts == 1).then(|| steps.into_iter().map(step).collect())
    }

    /// A bit that holds whenever `value` is not zero, and is cheaper to know if it can be.
    pub fn may_be_set(&mut self, value: Value) -> Value {
        self.gate_of(REACH, value).unwrap_or_else(|| {
            let zero = self.equals(value, 0);
            self.not(zero)
        })
    }

    fn gate_of(&mut self, reach: u32, value: Value) -> Option<Value> {
        if self.width(value) == 1 {
            return Some(value);
        }
        let reach = reach.checked_sub(1)?;
        let (op, operands) = self.as_op(value).map(|(op, operands)| (op.clone(), operands.to_vec()))?;
        match (op, &operands[..]) {
            (Op::Const(bits), _) if bits.is_zero() => Some(self.constant(1, 0)),
            (Op::Replicate | Op::ZExt | Op::SExt | Op::Shl | Op::LShr, _) => self.gate_of(reach, operands[0]),
            (Op::And, &[a, b]) => self.gate_of(reach, a).or_else(|| self.gate_of(reach, b)),
            (Op::Or, &[a, b]) => {
                let (a, b) = (self.gate_of(reach, a)?, self.gate_of(reach, b)?);
                Some(self.or(a, b))
            }
            (Op::Mux, &[select, then, otherwise]) => {
                match (self.gate_of(reach, then), self.gate_of(reach, otherwise)) {
                    (_, Some(otherwise)) => Some(self.or(otherwise, select)),
                    (Some(then), None) => {
                        let unselected = self.not(select);
                        Some(self.or(then, unselected))
                    }
                    (None, None) => None,
                }
            }
            _ => None,
        }
    }
}
