//! Float operators by the host's instructions. LLVM may give any NaN, so a NaN is chosen anew.

use gatecl_llvm::FloatPredicate::{self, *};
use gatecl_llvm::Opcode::*;
use gatecl_llvm::Predicate::LLVMIntNE;
use gatecl_llvm::Val;
use gatecl_netlist::{FloatOp, Format, Rounding, mask};

use super::words::Emitter;

/// By the bits equal, greater, less and unordered, from the lowest.
const PREDICATES: [FloatPredicate; 16] = [
    LLVMRealPredicateFalse,
    LLVMRealOEQ,
    LLVMRealOGT,
    LLVMRealOGE,
    LLVMRealOLT,
    LLVMRealOLE,
    LLVMRealONE,
    LLVMRealORD,
    LLVMRealUNO,
    LLVMRealUEQ,
    LLVMRealUGT,
    LLVMRealUGE,
    LLVMRealULT,
    LLVMRealULE,
    LLVMRealUNE,
    LLVMRealPredicateTrue,
];

fn fraction_bits(width: u32) -> u32 {
    if width == 32 { 23 } else { 52 }
}

fn lanes_of(word: Val) -> u32 {
    word.ty().members().unwrap_or(1)
}

impl Emitter<'_> {
    fn as_float(&self, bits: Val) -> Val {
        self.cast(bits, self.context.float(bits.ty().scalar().int_bits()).vector(lanes_of(bits)))
    }

    fn is_nan(&self, float: Val) -> Val {
        self.builder.compare_floats(LLVMRealUNO, float, float)
    }

    /// The operands are integers. But for conversions, they may be vectors of them.
    pub fn float(&self, op: FloatOp, format: Format, width: u32, operands: &[Val]) -> Val {
        let (builder, lanes) = (&self.builder, lanes_of(operands[0]));
        let float = self.context.float(format.width()).vector(lanes);
        let at = |index: usize| self.as_float(operands[index]);
        let call = |name| builder.intrinsic(name, &[float], &(0..operands.len()).map(at).collect::<Vec<_>>());
        let result = match op {
            FloatOp::Add => builder.binary(LLVMFAdd, at(0), at(1)),
            FloatOp::Sub => builder.binary(LLVMFSub, at(0), at(1)),
            FloatOp::Mul => builder.binary(LLVMFMul, at(0), at(1)),
            FloatOp::Div => builder.binary(LLVMFDiv, at(0), at(1)),
            FloatOp::Sqrt => call("llvm.sqrt"),
            FloatOp::Fma => call("llvm.fma"),
            FloatOp::Round(Rounding::Down) => call("llvm.floor"),
            FloatOp::Round(Rounding::Up) => call("llvm.ceil"),
            FloatOp::Round(Rounding::TowardsZero) => call("llvm.trunc"),
            FloatOp::Round(Rounding::NearestEven) => call("llvm.roundeven"),
            FloatOp::Convert => builder.resize_float(at(0), float),
            FloatOp::Compare { less, equal, greater, unordered } => {
                let index = [unordered, less, greater, equal]
                    .iter()
                    .fold(0, |index, &it| 2 * index + usize::from(it));
                return builder.compare_floats(PREDICATES[index], at(0), at(1));
            }
            FloatOp::FromInt { signed } => {
                return builder.cast(if signed { LLVMSIToFP } else { LLVMUIToFP }, operands[0], float);
            }
            FloatOp::ToInt { signed } => {
                let name = if signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
                return builder.intrinsic(name, &[self.context.int(width), float], &[at(0)]);
            }
        };
        let before = builder.block();
        let [choice, after] = [(); 2].map(|()| self.function.append_block());
        let (are_nan, none) = (self.is_nan(result), self.number(lanes, 0));
        self.branch(builder.compare(LLVMIntNE, self.cast(are_nan, none.ty()), none), [choice, after], true);
        builder.move_to_end(choice);
        let chosen = builder.select(are_nan, self.cast(self.choose_nan(width, operands), float), result);
        builder.jump(after);
        builder.move_to_end(after);
        builder.phi(float, &[(before, result), (choice, chosen)])
    }

    /// The first NaN among the operands made quiet, or else the default NaN.
    fn choose_nan(&self, width: u32, operands: &[Val]) -> Val {
        let (builder, fraction) = (&self.builder, fraction_bits(width));
        let default = u64::MAX << (fraction - 1) & mask(width);
        let everywhere =
            |number: u64| builder.gather(&vec![self.number(width, number); lanes_of(operands[0]) as usize]);
        let mut chosen = everywhere(default);
        for &operand in operands.iter().rev() {
            let (mut bits, from) = (operand, operand.ty().scalar().int_bits());
            if from != width {
                let (payload, sign) =
                    (self.slice(bits, fraction_bits(from) - 23, 23), self.slice(bits, from - 1, 1));
                let padding = (fraction > 23).then(|| self.number(fraction - 23, 0));
                let rest = [payload, self.number(width - 1 - fraction, 0), sign];
                bits = self.join(&padding.into_iter().chain(rest).collect::<Vec<_>>());
            }
            chosen = builder.select(self.is_nan(self.as_float(operand)), bits, chosen);
        }
        builder.binary(LLVMOr, chosen, everywhere(default & u64::MAX >> (65 - width)))
    }
}
