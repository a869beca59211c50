//! Finds the variables that each iteration of a loop has anew.

use gatecl_ir::{BlockId, Cfg, Kernel, Op, Value};

/// `starts` holds each place where the life of a variable starts. One that passed from an iteration to the next
/// would also start before the loop.
pub fn place(kernel: &mut Kernel, starts: &[(Value, BlockId)]) {
    let cfg = (!starts.is_empty()).then(|| Cfg::new(kernel));
    let mut starts = starts.to_vec();
    starts.sort();
    for (own, cfg) in starts.chunk_by(|a, b| a.0 == b.0).zip(cfg.iter().cycle()) {
        let Op::Variable(variable) = kernel[own[0].0].op else { continue };
        let mut around = std::iter::successors(cfg.loop_of(own[0].1), |&it| cfg[it].parent);
        let home = around.find(|&id| own.iter().all(|it| cfg.contains(id, it.1)));
        kernel.variables[variable as usize].declared_in = home.map(|it| cfg[it].header);
    }
}
