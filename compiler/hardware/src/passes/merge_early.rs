//! Runs [`super::merge_exclusive`] on the graph of one lane. Once conditions are masks, it cannot see what they exclude.

use gatecl_boards::BoardSpec;

use crate::graph::Graph;

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    if graph.choices.lanes() > 1 {
        super::merge_exclusive::run(graph, board);
    }
}
