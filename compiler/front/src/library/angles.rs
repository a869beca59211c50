//! A sine and a cosine of one angle become one call of `sincos`, which reduces the angle once.

use gatecl_llvm::{Builder, Module, Val};
use rustc_hash::FxHashMap;

use super::lanes::scalar_name;
use super::mangling::Overload;

/// Whether a built-in function is the cosine, if it is that or the sine.
fn is_cosine(function: Val) -> Option<bool> {
    let symbol = function.as_function().filter(|it| it.is_declaration())?.name();
    let overload = Overload::parse(&symbol)?;
    let takes_a_real = matches!(&overload.parameters[..], [only] if matches!(only.letter(), 'f' | 'd'));
    ["sin", "cos"]
        .iter()
        .position(|name| takes_a_real && *name == scalar_name(overload.name))
        .map(|it| it == 1)
}

pub fn pair(module: &Module) {
    let kinds: FxHashMap<Val, bool> =
        module.functions().into_iter().filter_map(|it| Some((it, is_cosine(it)?))).collect();
    if ![false, true].iter().all(|kind| kinds.values().any(|it| it == kind)) {
        return;
    }
    // Only then are equal angles one value.
    module.run("function(sroa,early-cse)");
    for (function, block) in
        module.functions().into_iter().flat_map(|it| it.blocks().map(move |block| (it, block)))
    {
        let calls = block.insts().filter_map(Val::as_call).filter(|call| kinds.contains_key(&call.callee()));
        let mut unpaired = FxHashMap::default();
        for call in calls.collect::<Vec<_>>() {
            let (angle, is_cosine) = (call.operand(0), kinds[&call.callee()]);
            match unpaired.remove(&(angle, !is_cosine)) {
                Some(first) => {
                    join(module, function, first, if is_cosine { [first, call] } else { [call, first] })
                }
                None => _ = unpaired.insert((angle, is_cosine), call),
            }
        }
    }
}

fn join(module: &Module, function: Val, first: Val, calls: [Val; 2]) {
    let (angle, ty) = (first.operand(0), first.ty().scalar());
    let cosine = Builder::at_start(module, function).alloca(ty);
    let builder = Builder::before(module, first);
    let symbol = if module.layout().size(ty) == 4 { "_Z6sincosfPf" } else { "_Z6sincosdPd" };
    let lane =
        |lane| (builder.call(symbol, ty, &[builder.lane(angle, lane), cosine]), builder.load(ty, cosine));
    let (sines, cosines): (Vec<_>, Vec<_>) = (0..first.ty().members().unwrap_or(1)).map(lane).unzip();
    calls[0].replace_uses(builder.gather(&sines));
    calls[1].replace_uses(builder.gather(&cosines));
    calls.into_iter().for_each(Val::erase);
}
