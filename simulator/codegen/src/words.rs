//! How a value is held: as an integer, a float or a vector, whichever its operator gave.

use gatecl_netlist::Op;
use gatecl_plan::{Expr, Plan, Value};
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicType, BasicTypeEnum, IntType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, FunctionValue, IntValue, PointerValue,
};

pub type Built<T> = Result<T, BuilderError>;

pub struct Emitter<'c, 'a> {
    pub context: &'c Context,
    pub module: &'a Module<'c>,
    pub builder: Builder<'c>,
    pub function: FunctionValue<'c>,
    pub state: PointerValue<'c>,
    pub plan: &'a Plan,
    /// The values that are available here.
    pub values: Vec<Option<BasicValueEnum<'c>>>,
}

/// Whether words of this width are better moved and masked in vector registers.
pub fn suits_vectors(width: u32) -> bool {
    width >= 128 && width.is_power_of_two()
}

impl<'c> Emitter<'c, '_> {
    pub fn int_type(&self, width: u32) -> IntType<'c> {
        let width = width.try_into().expect("a net has a bit");
        self.context.custom_width_int_type(width).expect("a net is within LLVM's widths")
    }

    pub fn number(&self, width: u32, number: u64) -> IntValue<'c> {
        self.int_type(width).const_int_arbitrary_precision(&[number])
    }

    /// The type in which a word that nothing looks into is moved.
    pub fn moving_type(&self, width: u32) -> BasicTypeEnum<'c> {
        match suits_vectors(width) {
            true => self.context.i64_type().vec_type(width / 64).into(),
            false => self.int_type(width).into(),
        }
    }

    pub fn held(&self, value: Value) -> BasicValueEnum<'c> {
        let definition = &self.plan.values[value.0 as usize];
        match &definition.expr {
            Expr::Op(Op::Const(bits), _) => {
                let words: Vec<_> =
                    (0..definition.width.div_ceil(64)).map(|at| bits.word(at as usize)).collect();
                self.int_type(definition.width).const_int_arbitrary_precision(&words).into()
            }
            _ => self.values[value.0 as usize].expect("a plan computes a value before it uses it"),
        }
    }

    pub fn cast(&self, word: impl BasicValue<'c>, to: impl BasicType<'c>) -> Built<BasicValueEnum<'c>> {
        self.builder.build_bit_cast(word, to, "")
    }

    pub fn int(&self, value: Value) -> Built<IntValue<'c>> {
        Ok(self.cast(self.held(value), self.int_type(self.plan.width(value)))?.into_int_value())
    }

    pub fn moved(&self, value: Value) -> Built<BasicValueEnum<'c>> {
        self.cast(self.held(value), self.moving_type(self.plan.width(value)))
    }

    pub fn resize(&self, word: IntValue<'c>, width: u32, signed: bool) -> Built<IntValue<'c>> {
        self.builder.build_int_cast_sign_flag(word, self.int_type(width), signed, "")
    }

    pub fn select(
        &self,
        bit: IntValue<'c>,
        then: IntValue<'c>,
        otherwise: IntValue<'c>,
    ) -> Built<IntValue<'c>> {
        Ok(self.builder.build_select(bit, then, otherwise, "")?.into_int_value())
    }

    pub fn intrinsic(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'c>],
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Built<BasicValueEnum<'c>> {
        let function = Intrinsic::find(name).and_then(|it| it.get_declaration(self.module, types));
        let call = self.builder.build_call(function.expect("LLVM has the intrinsic"), arguments, "")?;
        Ok(call.try_as_basic_value().unwrap_basic())
    }

    /// Branches, and tells LLVM if the first way is seldom taken.
    pub fn branch(
        &self,
        bit: IntValue<'c>,
        ways: [inkwell::basic_block::BasicBlock<'c>; 2],
        seldom: bool,
    ) -> Built<()> {
        let branch = self.builder.build_conditional_branch(bit, ways[0], ways[1])?;
        let [then, otherwise] = if seldom { [1, 4000] } else { [2, 1] }.map(|it| self.number(32, it).into());
        let weights = [self.context.metadata_string("branch_weights").into(), then, otherwise];
        _ = branch.set_metadata(self.context.metadata_node(&weights), self.context.get_kind_id("prof"));
        Ok(())
    }
}
