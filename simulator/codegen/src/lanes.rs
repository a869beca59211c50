//! An operator in each lane of vectors, by the host's vector instructions.

use gatecl_llvm::Opcode::*;
use gatecl_llvm::Predicate::{LLVMIntEQ, LLVMIntSLT, LLVMIntULT};
use gatecl_llvm::Val;
use gatecl_netlist::{Op, mask};
use gatecl_plan::{Lanewise, Value, lane_bits};

use super::words::Emitter;

impl Emitter<'_> {
    pub fn lanewise(
        &self,
        Lanewise { op, count, width, operands: widths }: &Lanewise,
        operands: &[Value],
    ) -> Val {
        let (builder, count, width) = (&self.builder, *count, *width);
        let vector = |bits: u32| self.context.int(bits).vector(count);
        let own = |at: usize| self.cast(self.held(operands[at]), vector(lane_bits(widths[at])));
        let result = vector(lane_bits(width));
        if let Op::Float(op, format) = *op {
            let lanes: Vec<_> = (0..operands.len()).map(own).collect();
            let value = self.float(op, format, width, &lanes);
            return if width == 1 { builder.resize(value, result, false) } else { value };
        }
        // All is computed in lanes as wide as the widest.
        let bits = lane_bits(widths.iter().copied().fold(width, u32::max));
        let number = |number: u64| builder.splat(self.number(bits, number), count);
        let at = |at: usize| builder.resize(own(at), vector(bits), false);
        let signed = |at: usize| {
            let (whole, spare) =
                (builder.resize(own(at), vector(bits), true), number((bits - widths[at]).into()));
            match widths[at] == lane_bits(widths[at]) {
                true => whole,
                false => builder.binary(LLVMAShr, builder.binary(LLVMShl, whole, spare), spare),
            }
        };
        let binary = |opcode| builder.binary(opcode, at(0), at(1));
        let is_short = || builder.compare(LLVMIntULT, at(1), number(bits.into()));
        let value = match *op {
            Op::Not => builder.binary(LLVMXor, at(0), number(u64::MAX)),
            Op::And => binary(LLVMAnd),
            Op::Or => binary(LLVMOr),
            Op::Xor => binary(LLVMXor),
            Op::Add => binary(LLVMAdd),
            Op::Sub => binary(LLVMSub),
            Op::Mul { signed: false } => binary(LLVMMul),
            Op::Mul { signed: true } => builder.binary(LLVMMul, signed(0), signed(1)),
            Op::Shl => builder.select(is_short(), binary(LLVMShl), number(0)),
            Op::LShr => builder.select(is_short(), binary(LLVMLShr), number(0)),
            Op::AShr => builder.binary(
                LLVMAShr,
                signed(0),
                builder.select(is_short(), at(1), number((bits - 1).into())),
            ),
            Op::Eq => builder.compare(LLVMIntEQ, at(0), at(1)),
            Op::Ult => builder.compare(LLVMIntULT, at(0), at(1)),
            Op::Slt => builder.compare(LLVMIntSLT, signed(0), signed(1)),
            Op::Mux => builder.select(builder.resize(own(0), vector(1), false), at(1), at(2)),
            Op::Slice { low } => builder.binary(LLVMLShr, at(0), number(low.into())),
            Op::ZExt => at(0),
            Op::SExt | Op::Replicate => signed(0),
            Op::Concat => (1..operands.len()).fold(at(0), |low, part| {
                let moved =
                    builder.binary(LLVMShl, at(part), number(widths[..part].iter().sum::<u32>().into()));
                builder.binary(LLVMOr, low, moved)
            }),
            _ => unreachable!("{op:?} is left to single lanes"),
        };
        let kept = builder.splat(self.number(lane_bits(width), mask(width)), count);
        builder.binary(LLVMAnd, builder.resize(value, result, false), kept)
    }

    pub fn mask(&self, vector: Value, count: u32) -> Val {
        let bytes = self.cast(self.held(vector), self.context.int(8).vector(count));
        self.cast(
            self.builder.resize(bytes, self.context.int(1).vector(count), false),
            self.context.int(count),
        )
    }
}
