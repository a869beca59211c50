//! The passes, in the order in which they run. Each carries out the graph's choices, and makes none.
//!
//! A pass is a file with a function `run`, a line in the list, and a folder in `tests/files/`.

use gatecl_boards::BoardSpec;

use crate::graph::{BrokenRule, Graph};

pub struct Pass {
    pub name: &'static str,
    run: fn(&mut Graph, &BoardSpec),
}

macro_rules! passes {
    ($($name:ident,)*) => {
        $(pub(crate) mod $name;)*
        pub const PASSES: &[Pass] = &[$(Pass { name: stringify!($name), run: $name::run },)*];
    };
}

passes! {
    keep_in_registers,
    fuse_updates,
    coalesce,
    lay_out,
    join_under_masks,
    guard,
    speculate,
    order,
    find_patterns,
    narrow,
    drop_idle_checks,
    relax_recurrences,
    look_ahead,
    merge_exclusive,
    bind,
}

#[derive(Debug, thiserror::Error)]
#[error("after the pass `{pass}`, {source}")]
pub struct BrokenPass {
    pub pass: &'static str,
    pub source: BrokenRule,
}

impl Pass {
    pub fn run(&self, graph: &mut Graph, board: &BoardSpec) -> Result<(), BrokenPass> {
        (self.run)(graph, board);
        graph.verify().map_err(|source| BrokenPass { pass: self.name, source })
    }
}

/// Where the pass of this name stands in [`PASSES`].
pub fn position(name: &str) -> Option<usize> {
    PASSES.iter().position(|pass| pass.name == name)
}
