//! Float operators by the host's instructions. LLVM may give any NaN, so a NaN is chosen anew.

use gatecl_netlist::{FloatOp, Format, Rounding, mask};
use gatecl_plan::Value;
use inkwell::FloatPredicate::*;
use inkwell::types::FloatType;
use inkwell::values::{BasicValueEnum, FloatValue, IntValue};

use super::words::{Built, Emitter};

/// By the bits equal, greater, less and unordered, from the lowest.
const PREDICATES: [inkwell::FloatPredicate; 16] =
    [PredicateFalse, OEQ, OGT, OGE, OLT, OLE, ONE, ORD, UNO, UEQ, UGT, UGE, ULT, ULE, UNE, PredicateTrue];

fn fraction_bits(width: u32) -> u32 {
    if width == 32 { 23 } else { 52 }
}

impl<'c> Emitter<'c, '_> {
    fn float_type(&self, width: u32) -> FloatType<'c> {
        if width == 32 { self.context.f32_type() } else { self.context.f64_type() }
    }

    fn as_float(&self, value: Value) -> Built<FloatValue<'c>> {
        Ok(self.cast(self.held(value), self.float_type(self.plan.width(value)))?.into_float_value())
    }

    pub fn float(
        &self,
        op: FloatOp,
        format: Format,
        width: u32,
        operands: &[Value],
    ) -> Built<BasicValueEnum<'c>> {
        let (builder, float) = (&self.builder, self.float_type(format.width()));
        let at = |index: usize| self.as_float(operands[index]);
        let call = |name| {
            let arguments =
                (0..operands.len()).map(|index| Ok(at(index)?.into())).collect::<Built<Vec<_>>>()?;
            Built::Ok(self.intrinsic(name, &[float.into()], &arguments)?.into_float_value())
        };
        let result = match op {
            FloatOp::Add => builder.build_float_add(at(0)?, at(1)?, "")?,
            FloatOp::Sub => builder.build_float_sub(at(0)?, at(1)?, "")?,
            FloatOp::Mul => builder.build_float_mul(at(0)?, at(1)?, "")?,
            FloatOp::Div => builder.build_float_div(at(0)?, at(1)?, "")?,
            FloatOp::Sqrt => call("llvm.sqrt")?,
            FloatOp::Fma => call("llvm.fma")?,
            FloatOp::Round(Rounding::Down) => call("llvm.floor")?,
            FloatOp::Round(Rounding::Up) => call("llvm.ceil")?,
            FloatOp::Round(Rounding::TowardsZero) => call("llvm.trunc")?,
            FloatOp::Round(Rounding::NearestEven) => call("llvm.roundeven")?,
            FloatOp::Convert => builder.build_float_cast(at(0)?, float, "")?,
            FloatOp::Compare { less, equal, greater, unordered } => {
                let index = [unordered, less, greater, equal]
                    .iter()
                    .fold(0, |index, &it| 2 * index + usize::from(it));
                return Ok(builder.build_float_compare(PREDICATES[index], at(0)?, at(1)?, "")?.into());
            }
            FloatOp::FromInt { signed: true } => {
                return Ok(builder.build_signed_int_to_float(self.int(operands[0])?, float, "")?.into());
            }
            FloatOp::FromInt { signed: false } => {
                return Ok(builder.build_unsigned_int_to_float(self.int(operands[0])?, float, "")?.into());
            }
            FloatOp::ToInt { signed } => {
                let name = if signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
                return self.intrinsic(name, &[self.int_type(width).into(), float.into()], &[at(0)?.into()]);
            }
        };
        let before = builder.get_insert_block().expect("the builder is in a block");
        let [choice, after] = [(); 2].map(|()| self.context.append_basic_block(self.function, ""));
        self.branch(builder.build_float_compare(UNO, result, result, "")?, [choice, after], true)?;
        builder.position_at_end(choice);
        let chosen = self.cast(self.choose_nan(width, operands)?, float)?;
        builder.build_unconditional_branch(after)?;
        builder.position_at_end(after);
        let joined = builder.build_phi(float, "")?;
        joined.add_incoming(&[(&result, before), (&chosen, choice)]);
        Ok(joined.as_basic_value())
    }

    /// The first NaN among the operands made quiet, or else the default NaN.
    fn choose_nan(&self, width: u32, operands: &[Value]) -> Built<IntValue<'c>> {
        let (builder, fraction) = (&self.builder, fraction_bits(width));
        let default = u64::MAX << (fraction - 1) & mask(width);
        let mut chosen = self.number(width, default);
        for &operand in operands.iter().rev() {
            let (mut bits, from) = (self.int(operand)?, self.plan.width(operand));
            if from != width {
                let part = |low: u32, count| {
                    self.resize(
                        builder.build_right_shift(bits, self.number(from, low.into()), false, "")?,
                        count,
                        false,
                    )
                };
                let (payload, sign) = (part(fraction_bits(from) - 23, 23)?, part(from - 1, 1)?);
                let padding = (fraction > 23).then(|| self.number(fraction - 23, 0));
                let rest = [payload, self.number(width - 1 - fraction, 0), sign];
                bits = self.join(&padding.into_iter().chain(rest).collect::<Vec<_>>())?;
            }
            let float = self.as_float(operand)?;
            chosen = self.select(builder.build_float_compare(UNO, float, float, "")?, bits, chosen)?;
        }
        builder.build_or(chosen, self.number(width, default & u64::MAX >> (65 - width)), "")
    }
}
