//! Guards, loads and stores.

use gatecl_plan::{Expr, Mode, Place, Plan, Statement, Store, Value, storage_bytes};
use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, IntValue, PointerValue};

use super::words::{Built, Emitter, suits_vectors};

pub fn define_step<'c>(context: &'c Context, module: &Module<'c>, plan: &Plan) -> Built<FunctionValue<'c>> {
    let signature = context.void_type().fn_type(&[context.ptr_type(AddressSpace::default()).into()], false);
    let function = module.add_function("step", signature, Some(Linkage::Internal));
    let attribute = |name| context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0);
    function.add_attribute(AttributeLoc::Function, attribute("nounwind"));
    let (builder, state) = (context.create_builder(), function.get_params()[0].into_pointer_value());
    builder.position_at_end(context.append_basic_block(function, ""));
    let values = vec![None; plan.values.len()];
    let mut emitter = Emitter { context, module, builder, function, state, plan, values };
    // What each open guard has hidden of the values outside it.
    let (mut open, mut hidden) = (Vec::new(), Vec::new());
    for &statement in &plan.statements {
        match statement {
            Statement::Compute(value) => {
                let word = emitter.compute(value)?;
                hidden.push((value, emitter.values[value.0 as usize].replace(word)));
            }
            Statement::Store(store) => emitter.store(store)?,
            Statement::If { guard, seldom } => {
                let [inside, after] = [(); 2].map(|()| context.append_basic_block(function, ""));
                emitter.branch(emitter.int(guard)?, [inside, after], seldom)?;
                emitter.builder.position_at_end(inside);
                open.push((after, hidden.len()));
            }
            Statement::Leave => {
                emitter.builder.build_return(None)?;
                emitter.builder.position_at_end(context.append_basic_block(function, ""));
            }
            Statement::End => {
                let (after, outside) = open.pop().expect("an End has its If");
                hidden
                    .drain(outside..)
                    .rev()
                    .for_each(|(value, word)| emitter.values[value.0 as usize] = word);
                emitter.builder.build_unconditional_branch(after)?;
                emitter.builder.position_at_end(after);
            }
        }
    }
    emitter.builder.build_return(None)?;
    Ok(function)
}

impl<'c> Emitter<'c, '_> {
    fn compute(&self, value: Value) -> Built<BasicValueEnum<'c>> {
        let definition = &self.plan.values[value.0 as usize];
        match &definition.expr {
            &Expr::Load(place) => self.load(self.address(place)?, definition.width),
            Expr::Op(op, operands) => self.operate(op, definition.width, operands),
        }
    }

    pub fn offset(&self, base: PointerValue<'c>, bytes: IntValue<'c>) -> Built<PointerValue<'c>> {
        // SAFETY: one index suits a pointer to bytes.
        unsafe { self.builder.build_in_bounds_gep(self.context.i8_type(), base, &[bytes], "") }
    }

    fn address(&self, place: Place) -> Built<PointerValue<'c>> {
        let mut base = self.state;
        if let Some(index) = place.index {
            let index = self.resize(self.int(index)?, 64, false)?;
            base = self
                .offset(base, self.builder.build_int_mul(index, self.number(64, place.stride as u64), "")?)?;
        }
        self.offset(base, self.number(64, place.offset as u64))
    }

    pub fn load_bits(&self, address: PointerValue<'c>, bits: u32) -> Built<BasicValueEnum<'c>> {
        let word = self.builder.build_load(self.moving_type(bits), address, "")?;
        _ = word.as_instruction_value().map(|load| load.set_alignment(1));
        Ok(word)
    }

    pub fn store_bits(&self, address: PointerValue<'c>, word: impl BasicValue<'c>) -> Built<()> {
        _ = self.builder.build_store(address, word)?.set_alignment(1);
        Ok(())
    }

    fn load(&self, address: PointerValue<'c>, width: u32) -> Built<BasicValueEnum<'c>> {
        let bits = 8 * storage_bytes(width) as u32;
        if bits == width {
            return self.load_bits(address, bits);
        }
        let word = self.load_bits(address, bits)?;
        if let Some(load) = word.as_instruction_value().filter(|_| bits <= 64) {
            let range = self.context.metadata_node(&[0, 1 << width].map(|it| self.number(bits, it).into()));
            _ = load.set_metadata(range, self.context.get_kind_id("range"));
            _ = load.set_metadata(self.context.metadata_node(&[]), self.context.get_kind_id("noundef"));
        }
        Ok(self.resize(self.cast(word, self.int_type(bits))?.into_int_value(), width, false)?.into())
    }

    fn store(&self, Store { place, value, mode }: Store) -> Built<()> {
        let (address, width) = (self.address(place)?, self.plan.width(value));
        let word = match mode {
            Mode::Add => self
                .builder
                .build_int_add(self.load(address, width)?.into_int_value(), self.int(value)?, "")?
                .into(),
            Mode::Lanes(lanes) => self.merge(self.load(address, width)?, value, lanes)?,
            Mode::Whole if suits_vectors(width) => self.moved(value)?,
            Mode::Whole => self.held(value),
        };
        match 8 * storage_bytes(width) as u32 {
            bits if bits == width => self.store_bits(address, word),
            bits => self.store_bits(address, self.resize(word.into_int_value(), bits, false)?),
        }
    }

    /// `old`, with the lanes of `new` that `lanes` chooses.
    fn merge(&self, old: BasicValueEnum<'c>, new: Value, lanes: Value) -> Built<BasicValueEnum<'c>> {
        let (builder, width, count) = (&self.builder, self.plan.width(new), self.plan.width(lanes));
        let (lane, whole, enables) = (width / count, self.int_type(width), self.int(lanes)?);
        if suits_vectors(width) && (8..=64).contains(&lane) {
            let chosen = self.cast(enables, self.context.bool_type().vec_type(count))?.into_vector_value();
            let vector = self.int_type(lane).vec_type(count);
            return builder.build_select(
                chosen,
                self.cast(self.held(new), vector)?,
                self.cast(old, vector)?,
                "",
            );
        }
        let mut mask = self.resize(enables, width, false)?;
        if lane > 1 {
            let mut masks = Vec::new();
            for at in 0..count {
                let enable = builder.build_right_shift(enables, self.number(count, at.into()), false, "")?;
                masks.push(self.resize(self.resize(enable, 1, false)?, lane, true)?);
            }
            mask = self.join(&masks)?;
        }
        let old = self.cast(old, whole)?.into_int_value();
        let changes = builder.build_and(builder.build_xor(old, self.int(new)?, "")?, mask, "")?;
        Ok(builder.build_xor(old, changes, "")?.into())
    }
}
