//! The operators on words, each defined for every operand.

use gatecl_netlist::Op;
use gatecl_plan::Value;
use inkwell::IntPredicate::{EQ, SLT, ULT};
use inkwell::values::{BasicValueEnum, IntMathValue, IntValue};

use super::words::{Built, Emitter, suits_vectors};

fn width_of(word: IntValue) -> u32 {
    word.get_type().get_bit_width()
}

impl<'c> Emitter<'c, '_> {
    pub fn operate(&self, op: &Op, width: u32, operands: &[Value]) -> Built<BasicValueEnum<'c>> {
        let operand_width = self.plan.width(operands[0]);
        match *op {
            Op::Float(op, format) => self.float(op, format, width, operands),
            Op::Mux => {
                let (then, otherwise) = (self.moved(operands[1])?, self.moved(operands[2])?);
                self.builder.build_select(self.int(operands[0])?, then, otherwise, "")
            }
            Op::Not | Op::And | Op::Or | Op::Xor if suits_vectors(width) => {
                let vector = |at: usize| Built::Ok(self.moved(operands[at])?.into_vector_value());
                Ok(self.bitwise(op, vector(0)?, vector(operands.len() - 1)?)?.into())
            }
            Op::Replicate if suits_vectors(width) && (8..=64).contains(&operand_width) => {
                let (lanes, zero) = (width / operand_width, self.number(32, 0));
                let empty = self.int_type(operand_width).vec_type(lanes).get_poison();
                let first = self.builder.build_insert_element(empty, self.int(operands[0])?, zero, "")?;
                let everywhere = zero.get_type().vec_type(lanes).const_zero();
                Ok(self.builder.build_shuffle_vector(first, empty, everywhere, "")?.into())
            }
            _ => {
                let words = operands.iter().map(|&it| self.int(it)).collect::<Built<Vec<_>>>()?;
                Ok(self.on_integers(op, width, &words)?.into())
            }
        }
    }

    fn bitwise<T: IntMathValue<'c>>(&self, op: &Op, a: T, b: T) -> Built<T> {
        match op {
            Op::And => self.builder.build_and(a, b, ""),
            Op::Or => self.builder.build_or(a, b, ""),
            Op::Xor => self.builder.build_xor(a, b, ""),
            _ => self.builder.build_not(a, ""),
        }
    }

    fn on_integers(&self, op: &Op, width: u32, words: &[IntValue<'c>]) -> Built<IntValue<'c>> {
        let (builder, a, b) = (&self.builder, words[0], words[words.len() - 1]);
        match *op {
            Op::Not | Op::And | Op::Or | Op::Xor => self.bitwise(op, a, b),
            Op::Add => builder.build_int_add(a, b, ""),
            Op::Sub => builder.build_int_sub(a, b, ""),
            Op::Mul { signed } => {
                builder.build_int_mul(self.resize(a, width, signed)?, self.resize(b, width, signed)?, "")
            }
            Op::Div { signed } | Op::Rem { signed } => {
                self.divide(a, b, signed, matches!(op, Op::Div { .. }))
            }
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, a, b),
            Op::Eq => builder.build_int_compare(EQ, a, b, ""),
            Op::Ult => builder.build_int_compare(ULT, a, b, ""),
            Op::Slt => builder.build_int_compare(SLT, a, b, ""),
            Op::Slice { low } => self.resize(
                builder.build_right_shift(a, self.number(width_of(a), low.into()), false, "")?,
                width,
                false,
            ),
            Op::Extract { stride } => {
                let bits = width_of(b) + 32 - stride.leading_zeros();
                let low = builder.build_int_mul(
                    self.resize(b, bits, false)?,
                    self.number(bits, stride.into()),
                    "",
                )?;
                self.resize(self.shift(&Op::LShr, a, low)?, width, false)
            }
            Op::Concat => self.join(words),
            Op::Replicate if width_of(a) == 1 => self.resize(a, width, true),
            Op::Replicate => self.join(&vec![a; (width / width_of(a)) as usize]),
            Op::ZExt | Op::SExt => self.resize(a, width, *op == Op::SExt),
            Op::LeadingZeros => {
                let count = self.intrinsic(
                    "llvm.ctlz",
                    &[a.get_type().into()],
                    &[a.into(), self.number(1, 0).into()],
                );
                self.resize(count?.into_int_value(), width, false)
            }
            Op::CountOnes => {
                let count = self.intrinsic("llvm.ctpop", &[a.get_type().into()], &[a.into()]);
                self.resize(count?.into_int_value(), width, false)
            }
            Op::Const(_) | Op::Mux | Op::Float(..) => unreachable!("{op:?} is emitted elsewhere"),
        }
    }

    /// Least significant first. By halves, so that few of the shifts are of the whole width.
    pub fn join(&self, parts: &[IntValue<'c>]) -> Built<IntValue<'c>> {
        if let [only] = parts {
            return Ok(*only);
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.join(low)?, self.join(high)?);
        let width = width_of(low) + width_of(high);
        let distance = self.number(width, width_of(low).into());
        let high = self.builder.build_left_shift(self.resize(high, width, false)?, distance, "")?;
        self.builder.build_or(self.resize(low, width, false)?, high, "")
    }

    fn shift(&self, op: &Op, word: IntValue<'c>, amount: IntValue<'c>) -> Built<IntValue<'c>> {
        let (builder, width, bits) = (&self.builder, width_of(word), width_of(amount));
        let inside = match bits <= width.ilog2() {
            true => self.number(1, 1),
            false => builder.build_int_compare(ULT, amount, self.number(bits, width.into()), "")?,
        };
        let amount = self.resize(amount, width, false)?;
        let shifted = match op {
            Op::Shl => builder.build_left_shift(word, amount, "")?,
            Op::LShr => builder.build_right_shift(word, amount, false, "")?,
            _ => {
                let amount = self.select(inside, amount, self.number(width, u64::from(width) - 1))?;
                return builder.build_right_shift(word, amount, true, "");
            }
        };
        self.select(inside, shifted, self.number(width, 0))
    }

    /// Of magnitudes, which leaves the CPU nothing to trap on but zero.
    fn divide(&self, a: IntValue<'c>, b: IntValue<'c>, signed: bool, quotient: bool) -> Built<IntValue<'c>> {
        let (builder, zero) = (&self.builder, a.get_type().const_zero());
        let negative = |word| {
            if signed { builder.build_int_compare(SLT, word, zero, "") } else { Ok(self.number(1, 0)) }
        };
        let negate_if = |bit, word| self.select(bit, builder.build_int_neg(word, "")?, word);
        let (a_negative, b_negative) = (negative(a)?, negative(b)?);
        let by_zero = builder.build_int_compare(EQ, b, zero, "")?;
        let divisor = self.select(by_zero, self.number(width_of(b), 1), negate_if(b_negative, b)?)?;
        let dividend = negate_if(a_negative, a)?;
        if quotient {
            let magnitude = builder.build_int_unsigned_div(dividend, divisor, "")?;
            let magnitude = self.select(by_zero, a.get_type().const_all_ones(), magnitude)?;
            negate_if(builder.build_xor(a_negative, b_negative, "")?, magnitude)
        } else {
            let magnitude = builder.build_int_unsigned_rem(dividend, divisor, "")?;
            negate_if(a_negative, self.select(by_zero, dividend, magnitude)?)
        }
    }
}
