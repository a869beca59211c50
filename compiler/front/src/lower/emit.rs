//! Short ways to write the IR's instructions.

use std::cmp::Ordering;

use gatecl_ir::{Binary, BlockId, Cast, Compare, Location, NoWrap, Op, Terminator, Type, Value, mask};

use super::{Lowering, Parts};

pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);

impl Lowering<'_> {
    pub fn ty(&self, value: Value) -> Type {
        self.kernel[value].ty
    }

    pub fn emit(&mut self, op: Op, ty: Type) -> Value {
        if let Some(bits) = self.kernel.evaluate(&op, ty, |operand| self.kernel.constant(operand)) {
            return self.number(ty, bits);
        }
        let value = self.kernel.add_inst(op, ty, self.at);
        self.kernel[self.block].insts.push(value);
        value
    }

    pub fn leaf(&mut self, op: Op, ty: Type) -> Value {
        self.kernel.add_inst(op, ty, Location::default())
    }

    pub fn number(&mut self, ty: Type, bits: impl Into<u128>) -> Value {
        self.leaf(Op::Const(bits.into() & mask(ty.bits())), ty)
    }

    pub fn new_block(&mut self) -> BlockId {
        self.kernel.add_block(Terminator::Unreachable, self.at)
    }

    /// Ends the current block and goes on in `next`.
    pub fn end_block(&mut self, terminator: Terminator, next: BlockId) {
        let block = &mut self.kernel[self.block];
        (block.terminator, block.at) = (terminator, self.at);
        self.block = next;
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op, a, b, NoWrap::default()), self.ty(a))
    }

    pub fn with_number(&mut self, op: Binary, a: Value, b: impl Into<u128>) -> Value {
        let b = self.number(self.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op, a, b), Type::BOOL)
    }

    pub fn compare_to(&mut self, op: Compare, a: Value, b: impl Into<u128>) -> Value {
        let b = self.number(self.ty(a), b);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.emit(Op::Select { condition, then, otherwise }, self.ty(then))
    }

    /// `choices[index]`, or `otherwise` past their end.
    pub fn choose(&mut self, index: Value, choices: &[Value], otherwise: Value) -> Value {
        if let Some(known) = self.kernel.constant(index) {
            return *choices.get(known as usize).unwrap_or(&otherwise);
        }
        let index = self.resize(index, I32, Cast::ZExt);
        choices.iter().zip(0u32..).fold(otherwise, |rest, (&choice, place)| {
            let is_chosen = self.compare_to(Compare::Eq, index, place);
            self.select(is_chosen, choice, rest)
        })
    }

    pub fn cast(&mut self, cast: Cast, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.emit(Op::Cast(cast, value), to) }
    }

    pub fn bits_of(&mut self, value: Value) -> Value {
        self.cast(Cast::Bits, value, Type::Int(self.ty(value).bits() as u8))
    }

    /// An integer at another width.
    pub fn resize(&mut self, value: Value, to: Type, widen: Cast) -> Value {
        match self.ty(value).bits().cmp(&to.bits()) {
            Ordering::Less => self.cast(widen, value, to),
            _ => self.cast(Cast::Trunc, value, to),
        }
    }

    pub fn offset(&mut self, base: Value, bytes: u64) -> Value {
        let bytes = self.number(I64, bytes);
        self.emit(Op::Offset(base, bytes), self.ty(base))
    }

    /// The bits of `parts`, lowest first, as `count` values of the type `to`. Bits past their end are 0.
    pub fn regroup(&mut self, parts: &[Value], to: Type, count: u32) -> Parts {
        let (from_bits, to_bits) = (self.ty(parts[0]).bits(), to.bits());
        if from_bits == to_bits {
            return parts.iter().map(|&part| self.cast(Cast::Bits, part, to)).collect();
        }
        let int = Type::Int(to_bits as u8);
        let mut group = |start: u32| {
            let mut whole = self.number(int, 0u8);
            for index in start / from_bits..(start + to_bits).div_ceil(from_bits).min(parts.len() as u32) {
                let piece = self.bits_of(parts[index as usize]);
                let piece = self.with_number(Binary::LShr, piece, start.saturating_sub(index * from_bits));
                let piece = self.resize(piece, int, Cast::ZExt);
                let piece = self.with_number(Binary::Shl, piece, (index * from_bits).saturating_sub(start));
                whole = self.binary(Binary::Or, whole, piece);
            }
            self.cast(Cast::Bits, whole, to)
        };
        (0..count).map(|index| group(index * to_bits)).collect()
    }
}
