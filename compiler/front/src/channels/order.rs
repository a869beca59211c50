//! Intel's guide promises that, in a loop with channels, each iteration of all a group's work-items comes
//! before the next iteration of any. Barriers say that to both back ends.

use std::collections::BTreeSet;

use gatecl_ir::{Cfg, Divergence, Kernel, Op, Query, Type};

/// A loop that the work-items do not go round equally often is left to run for one after the other.
pub fn keep_iterations_in_step(kernel: &mut Kernel) {
    if !kernel.uses_channels() || kernel.is_task() {
        return;
    }
    let cfg = Cfg::new(kernel);
    let divergence = Divergence::new(kernel, &cfg, &[Query::GlobalId, Query::LocalId]);
    let mut starts = BTreeSet::new();
    for info in cfg.loops.iter().filter(|it| divergence.is_in_step(it.header)) {
        if info
            .blocks
            .iter()
            .flat_map(|&it| &kernel[it].insts)
            .any(|&it| matches!(kernel[it].op, Op::Transfer { .. }))
        {
            starts.extend(info.exits.iter().map(|exit| exit.1).chain([info.header]));
        }
    }
    for block in starts.into_iter().filter(|&it| divergence.is_in_step(it)) {
        let barrier = kernel.add_inst(Op::Barrier { global: false }, Type::Unit, kernel[block].at);
        let phis = kernel[block].insts.iter().take_while(|&&it| matches!(kernel[it].op, Op::Phi(_))).count();
        kernel[block].insts.insert(phis, barrier);
    }
}
