//! The source hands each item over through a variable. In words, the item can stay in registers.

use gatecl_llvm::{Builder, FUNCTION, Module, Opcode, Val};

use crate::Error;

/// Followed by a type, it takes the channel, whether to wait, and the words to send. It gives the
/// elements of [`gatecl_ir::Op::Transfer`].
pub const TRANSFER: &str = "__gatecl_transfer";

pub fn pass_items_by_value(module: &Module) -> Result<(), Error> {
    let calls = module.function(TRANSFER).into_iter().flat_map(Val::users).filter_map(Val::as_call);
    for call in calls.collect::<Vec<_>>() {
        let is_variable = |item: Val| item.as_inst().is_some_and(|it| it.opcode() == Opcode::LLVMAlloca);
        let (channel, item, sends, waits) = match call.args()[..] {
            [channel, item, sends, waits] if is_variable(item) => (channel, item, !sends.is_zero(), waits),
            _ => return Err(Error::at(Some(call), format!("`{TRANSFER}` is gatecl's own"))),
        };
        let (builder, layout, ty) = (Builder::before(module, call), module.layout(), item.allocated_type());
        let word_bytes = layout.align(ty.scalar()).min(8);
        let (word, count) = (builder.int(word_bytes * 8), layout.size(ty) as u32 / word_bytes);
        let places: Vec<Val> =
            (0..count).map(|index| builder.element(word, item, builder.index(index))).collect();
        let mut args = vec![channel, waits];
        args.extend(places.iter().filter(|_| sends).map(|&place| builder.load(word, place)));
        let name = format!("{TRANSFER}.{word}.{count}.{sends}");
        let result = builder.call(&name, word.vector(if sends { 1 } else { 1 + count }), &args);
        // LLVM would make one call of those on the two sides of a branch, with a choice of channel.
        result.callee().add_attribute(FUNCTION, "nomerge");
        for (lane, &place) in (1..).zip(&places).filter(|_| !sends) {
            builder.store(place, builder.lane(result, lane));
        }
        let resize = if word_bytes < 4 { Opcode::LLVMZExt } else { Opcode::LLVMTrunc };
        call.replace_uses(builder.cast(resize, builder.lane(result, 0), call.ty()));
        call.erase();
    }
    Ok(())
}
