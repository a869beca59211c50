//! Gives each token the chosen lanes. [`crate::widening`] does the work.

use gatecl_boards::BoardSpec;

use crate::graph::Graph;

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    if graph.choices.lanes() > 1 {
        *graph = crate::widening::widened(graph, &board.memory);
    }
}
