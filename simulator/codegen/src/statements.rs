//! Guards, loads and stores.

use gatecl_llvm::Opcode::{LLVMAdd, LLVMAnd, LLVMMul, LLVMXor};
use gatecl_llvm::{Builder, FUNCTION, Linkage, Module, Val};
use gatecl_plan::{Expr, Mode, Place, Plan, Statement, Store, Value, storage_bytes};

use super::words::{Emitter, suits_vectors};

pub fn define_step(module: &Module, plan: &Plan) -> Val {
    let context = module.context();
    let function = module.declare("step", context.void().function(&[context.pointer(0)]));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute(FUNCTION, "nounwind");
    let (builder, state) = (Builder::at_start(module, function), function.params()[0]);
    let values = vec![None; plan.values.len()];
    let body = function.append_block();
    let entry = builder.jump(body);
    builder.move_to_end(body);
    let mut emitter = Emitter { context, builder, function, entry, state, plan, values };
    // What each open guard has hidden of the values outside it.
    let (mut open, mut hidden) = (Vec::new(), Vec::new());
    for &statement in &plan.statements {
        match statement {
            Statement::Compute(value) => {
                let word = emitter.compute(value);
                hidden.push((value, emitter.values[value.0 as usize].replace(word)));
            }
            Statement::Store(store) => emitter.store(store),
            Statement::If { guard, seldom } => {
                let [inside, after] = [(); 2].map(|()| function.append_block());
                emitter.branch(emitter.int(guard), [inside, after], seldom);
                emitter.builder.move_to_end(inside);
                open.push((after, hidden.len()));
            }
            Statement::Leave => {
                emitter.builder.leave();
                emitter.builder.move_to_end(function.append_block());
            }
            Statement::End => {
                let (after, outside) = open.pop().expect("an End has its If");
                hidden
                    .drain(outside..)
                    .rev()
                    .for_each(|(value, word)| emitter.values[value.0 as usize] = word);
                emitter.builder.jump(after);
                emitter.builder.move_to_end(after);
            }
        }
    }
    emitter.builder.leave();
    function
}

impl Emitter<'_> {
    fn compute(&self, value: Value) -> Val {
        let definition = &self.plan.values[value.0 as usize];
        match &definition.expr {
            &Expr::Load(place) => self.load(self.address(place), definition.width),
            Expr::Op(op, operands) => self.operate(op, definition.width, operands),
            Expr::Lanes(lanewise, operands) => self.lanewise(lanewise, operands),
            &Expr::Mask([vector]) => self.mask(vector, definition.width),
        }
    }

    fn address(&self, place: Place) -> Val {
        let (builder, byte, mut base) = (&self.builder, self.context.int(8), self.state);
        if let Some(index) = place.index {
            let index = self.resize(self.int(index), 64, false);
            base = builder.element(
                byte,
                base,
                builder.binary(LLVMMul, index, self.number(64, place.stride as u64)),
            );
        }
        builder.element(byte, base, self.number(64, place.offset as u64))
    }

    fn load(&self, address: Val, width: u32) -> Val {
        let bits = 8 * storage_bytes(width) as u32;
        let word = self.builder.load(self.moving_type(bits), address);
        word.set_align(1);
        if bits == width {
            return word;
        }
        if suits_vectors(width) {
            return self.part(word, bits, 0, width);
        }
        if bits <= 64 {
            word.set_metadata("range", &[0, 1 << width].map(|it| self.number(bits, it)));
            word.set_metadata("noundef", &[]);
        }
        self.resize(self.cast(word, self.context.int(bits)), width, false)
    }

    fn store(&self, Store { place, value, mode }: Store) {
        let (address, width) = (self.address(place), self.plan.width(value));
        let word = match mode {
            Mode::Add => self.builder.binary(LLVMAdd, self.load(address, width), self.int(value)),
            Mode::Lanes(lanes) => self.merge(self.load(address, width), value, lanes),
            Mode::Whole if suits_vectors(width) => self.moved(value),
            Mode::Whole => self.held(value),
        };
        let bits = 8 * storage_bytes(width) as u32;
        let word = match bits == width {
            true => word,
            false if suits_vectors(width) => self.padded(word, width, bits),
            false => self.resize(self.cast(word, self.context.int(width)), bits, false),
        };
        self.builder.store(address, word).set_align(1);
    }

    /// `old`, with the lanes of `new` that `lanes` chooses.
    fn merge(&self, old: Val, new: Value, lanes: Value) -> Val {
        let (builder, width, count) = (&self.builder, self.plan.width(new), self.plan.width(lanes));
        let (lane, enables) = (width / count, self.int(lanes));
        if suits_vectors(width) && [8, 16, 32, 64].contains(&lane) {
            let chosen = self.cast(enables, self.context.int(1).vector(count));
            let vector = self.context.int(lane).vector(count);
            return builder.select(chosen, self.cast(self.held(new), vector), self.cast(old, vector));
        }
        let mut mask = self.resize(enables, width, false);
        if lane > 1 {
            let masks: Vec<_> =
                (0..count).map(|at| self.resize(self.slice(enables, at, 1), lane, true)).collect();
            mask = self.join(&masks);
        }
        let old = self.cast(old, self.context.int(width));
        let changes = builder.binary(LLVMAnd, builder.binary(LLVMXor, old, self.int(new)), mask);
        builder.binary(LLVMXor, old, changes)
    }
}
