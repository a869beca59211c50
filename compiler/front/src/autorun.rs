//! Kernels that start by themselves. Each copy becomes a kernel of its own, which calls the source's for ever.

use gatecl_llvm::{Builder, Module, Val};

use super::Error;
use super::signature::Signature;
use super::vendors::Annotations;

pub const COMPUTE_ID: &str = "__gatecl_compute_id";
const MOST_COPIES: u64 = 1024;

/// Puts the copies last.
pub fn make_copies(
    module: &Module,
    kernels: Vec<Signature>,
    annotations: &Annotations,
) -> Result<Vec<Signature>, Error> {
    let (autorun, mut all): (Vec<_>, Vec<_>) = kernels.into_iter().partition(|it| it.attributes.autorun);
    for kernel in autorun {
        let (function, name) = (kernel.function, kernel.function.name());
        let refuse =
            |cause: String| Err(Error::at(Some(function), format!("the autorun kernel `{name}` {cause}")));
        let counts = annotations.on(function, &["num_compute_units"]).unwrap_or_default();
        let counts = [0, 1, 2].map(|dimension| counts.get(dimension).copied().unwrap_or(1));
        let copies = counts.into_iter().fold(1, u64::saturating_mul);
        if !kernel.params.is_empty() {
            return refuse("has arguments, which nothing could set".into());
        } else if kernel.attributes.required_group_size != Some([1; 3]) {
            return refuse("asks for several work-items, and gatecl runs it as one".into());
        } else if !(1..=MOST_COPIES).contains(&copies) {
            return refuse(format!("asks for {copies} copies, and may have 1 to {MOST_COPIES}"));
        }
        let shown = counts.iter().rposition(|&count| count > 1).map_or(0, |last| last + 1);
        for copy in 0..copies {
            let id = [copy / counts[2] / counts[1], copy / counts[2] % counts[1], copy % counts[2]];
            let indices: String = id[..shown].iter().map(|index| format!("[{index}]")).collect();
            let wrapper = module.declare(&format!("{name}.{copy}"), function.value_type());
            Builder::in_endless_loop(module, wrapper).call(&name, module.context().void(), &[]);
            all.push(kernel.copy(wrapper, format!("{name}{indices}"), id));
        }
    }
    Ok(all)
}

/// Once all is inlined, each call of `get_compute_id` is in one copy.
pub fn fix_compute_id(kernel: &Signature) -> Result<(), Error> {
    let calls =
        kernel.function.insts().filter_map(Val::as_call).filter(|it| it.callee().name() == COMPUTE_ID);
    for call in calls.collect::<Vec<_>>() {
        let id = kernel.compute_id.and_then(|id| id.get(call.operand(0).as_number()? as usize).copied());
        let mistake = || Error::at(Some(call), "`get_compute_id` takes 0, 1 or 2, in an autorun kernel");
        call.replace_uses(call.ty().constant(id.ok_or_else(mistake)?));
        call.erase();
    }
    Ok(())
}
