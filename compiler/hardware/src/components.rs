//! Strongly connected components, for finding recurrences.

use petgraph::graph::{DiGraph, NodeIndex};

/// Those of the nodes `0..count`, each in rising order and after those that lead to it.
pub fn components(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
    let nodes: Vec<_> = (0..count).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(edges.map(|(from, to)| (nodes[from], nodes[to])));
    let sorted = |component: Vec<NodeIndex>| {
        let mut members: Vec<usize> = component.into_iter().map(NodeIndex::index).collect();
        members.sort_unstable();
        members
    };
    petgraph::algo::kosaraju_scc(&graph).into_iter().rev().map(sorted).collect()
}
