//! The operators on words, each defined for every operand.

use gatecl_llvm::Opcode::*;
use gatecl_llvm::Predicate::{LLVMIntEQ, LLVMIntSLT, LLVMIntULT};
use gatecl_llvm::Val;
use gatecl_netlist::Op;
use gatecl_plan::{Expr, Value};

use super::words::{Emitter, suits_vectors};

fn width_of(word: Val) -> u32 {
    word.ty().int_bits()
}

impl Emitter<'_> {
    pub fn operate(&self, op: &Op, width: u32, operands: &[Value]) -> Val {
        match *op {
            Op::Float(op, format) => {
                self.float(op, format, width, &operands.iter().map(|&it| self.int(it)).collect::<Vec<_>>())
            }
            Op::Mux => {
                let (then, otherwise) = (self.moved(operands[1]), self.moved(operands[2]));
                self.builder.select(self.int(operands[0]), then, otherwise)
            }
            Op::Not | Op::And | Op::Or | Op::Xor if suits_vectors(width) => {
                self.bitwise(op, self.moved(operands[0]), self.moved(operands[operands.len() - 1]))
            }
            Op::Extract { stride } if self.is_table(operands, stride, width) => {
                let (table, entry) =
                    (self.builder.module.add_constant(self.int(operands[0])), self.context.int(stride));
                let address =
                    self.builder.element(entry, table, self.resize(self.int(operands[1]), 64, false));
                self.resize(self.builder.load(entry, address), width, false)
            }
            _ => self.rearrange(op, width, operands).unwrap_or_else(|| {
                self.on_integers(op, width, &operands.iter().map(|&it| self.int(it)).collect::<Vec<_>>())
            }),
        }
    }

    /// Whether an `Extract` picks one of a long constant's entries, which have whole bytes.
    fn is_table(&self, operands: &[Value], stride: u32, width: u32) -> bool {
        let (whole, index) = (self.plan.width(operands[0]), self.plan.width(operands[1]));
        matches!(self.plan.values[operands[0].0 as usize].expr, Expr::Op(Op::Const(_), _))
            && [8, 16, 32, 64, 128].contains(&stride)
            && width <= stride
            && index < 16
            && whole == stride << index
    }

    fn bitwise(&self, op: &Op, a: Val, b: Val) -> Val {
        match op {
            Op::And => self.builder.binary(LLVMAnd, a, b),
            Op::Or => self.builder.binary(LLVMOr, a, b),
            Op::Xor => self.builder.binary(LLVMXor, a, b),
            _ => self.builder.binary(LLVMXor, a, a.ty().all_ones()),
        }
    }

    fn on_integers(&self, op: &Op, width: u32, words: &[Val]) -> Val {
        let (builder, a, b) = (&self.builder, words[0], words[words.len() - 1]);
        match *op {
            Op::Not | Op::And | Op::Or | Op::Xor => self.bitwise(op, a, b),
            Op::Add => builder.binary(LLVMAdd, a, b),
            Op::Sub => builder.binary(LLVMSub, a, b),
            Op::Mul { signed } => {
                builder.binary(LLVMMul, self.resize(a, width, signed), self.resize(b, width, signed))
            }
            Op::Div { signed } | Op::Rem { signed } => {
                self.divide(a, b, signed, matches!(op, Op::Div { .. }))
            }
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, a, b),
            Op::Eq => builder.compare(LLVMIntEQ, a, b),
            Op::Ult => builder.compare(LLVMIntULT, a, b),
            Op::Slt => builder.compare(LLVMIntSLT, a, b),
            Op::Slice { low } => self.slice(a, low, width),
            Op::Extract { stride } => {
                let bits = width_of(b) + 32 - stride.leading_zeros();
                let low =
                    builder.binary(LLVMMul, self.resize(b, bits, false), self.number(bits, stride.into()));
                self.resize(self.shift(&Op::LShr, a, low), width, false)
            }
            Op::Concat => self.join(words),
            Op::Replicate if width_of(a) == 1 => self.resize(a, width, true),
            Op::Replicate => self.join(&vec![a; (width / width_of(a)) as usize]),
            Op::ZExt | Op::SExt => self.resize(a, width, *op == Op::SExt),
            Op::LeadingZeros => {
                self.resize(builder.intrinsic("llvm.ctlz", &[a.ty()], &[a, self.number(1, 0)]), width, false)
            }
            Op::CountOnes => self.resize(builder.intrinsic("llvm.ctpop", &[a.ty()], &[a]), width, false),
            Op::Const(_) | Op::Mux | Op::Float(..) => unreachable!("{op:?} is emitted elsewhere"),
        }
    }

    /// Least significant first. By halves, so that few of the shifts are of the whole width.
    pub fn join(&self, parts: &[Val]) -> Val {
        if let [only] = parts {
            return *only;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.join(low), self.join(high));
        let width = width_of(low) + width_of(high);
        let distance = self.number(width, width_of(low).into());
        let high = self.builder.binary(LLVMShl, self.resize(high, width, false), distance);
        self.builder.binary(LLVMOr, self.resize(low, width, false), high)
    }

    fn shift(&self, op: &Op, word: Val, amount: Val) -> Val {
        let (builder, width, bits) = (&self.builder, width_of(word), width_of(amount));
        let inside = match bits <= width.ilog2() {
            true => self.number(1, 1),
            false => builder.compare(LLVMIntULT, amount, self.number(bits, width.into())),
        };
        let amount = self.resize(amount, width, false);
        let shifted = match op {
            Op::Shl => builder.binary(LLVMShl, word, amount),
            Op::LShr => builder.binary(LLVMLShr, word, amount),
            _ => {
                let amount = builder.select(inside, amount, self.number(width, u64::from(width) - 1));
                return builder.binary(LLVMAShr, word, amount);
            }
        };
        builder.select(inside, shifted, self.number(width, 0))
    }

    /// Of magnitudes, which leaves the CPU nothing to trap on but zero.
    fn divide(&self, a: Val, b: Val, signed: bool, quotient: bool) -> Val {
        let (builder, zero) = (&self.builder, a.ty().zero());
        let negative =
            |word| if signed { builder.compare(LLVMIntSLT, word, zero) } else { self.number(1, 0) };
        let negate_if = |bit, word| builder.select(bit, builder.binary(LLVMSub, zero, word), word);
        let (a_negative, b_negative) = (negative(a), negative(b));
        let by_zero = builder.compare(LLVMIntEQ, b, zero);
        let divisor = builder.select(by_zero, self.number(width_of(b), 1), negate_if(b_negative, b));
        let dividend = negate_if(a_negative, a);
        if quotient {
            let magnitude = builder.binary(LLVMUDiv, dividend, divisor);
            let magnitude = builder.select(by_zero, a.ty().all_ones(), magnitude);
            negate_if(builder.binary(LLVMXor, a_negative, b_negative), magnitude)
        } else {
            let magnitude = builder.binary(LLVMURem, dividend, divisor);
            negate_if(a_negative, builder.select(by_zero, dividend, magnitude))
        }
    }
}
