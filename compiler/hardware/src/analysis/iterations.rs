//! Whether a single work-item's loop can take several iterations at once, and what they pass to each other.

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use super::{Aliasing, Lanes};
use crate::components::components;
use crate::graph::{Access, Graph, Kind, NodeId, ObjectId, ScopeId, Stride};

/// A phi's next value as `op` of the phi and of terms that do not depend on it, so that any order gives the same.
#[derive(Clone)]
pub struct Accumulation {
    pub op: Op,
    /// Each with whether it is taken away.
    pub terms: Vec<(NodeId, bool)>,
}

pub struct Iterations {
    pub condition: NodeId,
    pub accumulations: FxHashMap<NodeId, Accumulation>,
    /// Arguments that the loop needs apart. Where a pair overlaps, a token has one iteration.
    pub apart: BTreeSet<(ObjectId, ObjectId)>,
}

impl Iterations {
    /// `lanes` is of a graph in which the loop is chosen to be widened.
    pub fn of(lanes: &Lanes, aliasing: &Aliasing, scope: ScopeId) -> Option<Iterations> {
        let graph = lanes.graph;
        let nodes: Vec<NodeId> = graph.ids().filter(|&id| graph[id].scope == scope).collect();
        let is_counter = |id: NodeId| lanes.exact_step(id).is_some();
        let (mut condition, mut accesses) = (None, Vec::new());
        // What depends on a phi that is no counter, and what on a load.
        let (mut carried, mut loaded) = (EntitySet::new(), EntitySet::new());
        for &id in &nodes {
            let operands = graph.operands(id);
            let [is_carried, is_loaded] =
                [&carried, &loaded].map(|set| operands.iter().any(|&it| set.contains(it)));
            match graph[id].kind {
                Kind::Loop { .. } | Kind::Barrier { .. } | Kind::Fence => return None,
                Kind::Again { .. } if is_carried || is_loaded => return None,
                Kind::Again { condition: it } => condition = Some(it),
                Kind::Access(access) if is_carried && !graph[access].writes() => return None,
                Kind::Access(access) => accesses.push(&graph[access]),
                _ => {}
            }
            let is_phi = matches!(graph[id].kind, Kind::Phi { .. });
            carried.extend((is_carried || is_phi && !is_counter(id)).then_some(id));
            loaded.extend((is_loaded || graph.access(id).is_some()).then_some(id));
        }
        let apart = independent_if_apart(aliasing, &accesses, scope)?;

        let place = |id: NodeId| nodes.binary_search(&id).ok();
        let edges = nodes.iter().enumerate().flat_map(|(to, id)| {
            let sources = graph.operands(*id).into_iter().chain(lanes.nexts.get(id).map(|it| it.1));
            sources.filter_map(move |it| Some((place(it)?, to)))
        });
        let mut accumulations = FxHashMap::default();
        for recurrence in components(nodes.len(), edges).iter().filter(|it| it.len() > 1) {
            let members: Vec<NodeId> = recurrence.iter().map(|&at| nodes[at]).collect();
            if !is_counter(members[0]) {
                accumulations.insert(members[0], accumulation(graph, &members)?);
            }
        }
        Some(Iterations { condition: condition?, accumulations, apart })
    }
}

/// For a recurrence that is a phi and then a chain of one operator.
fn accumulation(graph: &Graph, members: &[NodeId]) -> Option<Accumulation> {
    let (mut common, mut terms) = (None, Vec::new());
    for pair in members.windows(2) {
        let (op, &[a, b]) = graph.as_op(pair[1])? else { return None };
        let (kind, term) = match op {
            Op::Sub if a == pair[0] => (Op::Add, (b, true)),
            Op::Add | Op::And | Op::Or | Op::Xor if a == pair[0] => (op.clone(), (b, false)),
            Op::Add | Op::And | Op::Or | Op::Xor if b == pair[0] => (op.clone(), (a, false)),
            _ => return None,
        };
        if members.contains(&term.0) || *common.get_or_insert(kind.clone()) != kind {
            return None;
        }
        terms.push(term);
    }
    Some(Accumulation { op: common?, terms })
}

/// The pairs of arguments that must not overlap, if the iterations' accesses then never meet and loads can go first.
fn independent_if_apart(
    aliasing: &Aliasing,
    accesses: &[&Access],
    scope: ScopeId,
) -> Option<BTreeSet<(ObjectId, ObjectId)>> {
    let graph = aliasing.graph;
    let mut apart = BTreeSet::new();
    for (at, &a) in accesses.iter().enumerate() {
        let is_steady = matches!(graph.stride(a, scope), Stride::Constant(_));
        if a.volatile || a.is_atomic() || a.source.promises.concern(scope) || a.writes() && !is_steady {
            return None;
        }
        for &b in accesses[at..].iter().filter(|it| aliasing.related(a, it)) {
            let meet = |earlier, later| aliasing.meet_across_iterations(earlier, later, scope);
            if !b.writes() || a.object == b.object && (meet(a, b) || meet(b, a)) {
                return None;
            }
            apart.extend((a.object != b.object).then_some((a.object.min(b.object), a.object.max(b.object))));
        }
    }
    Some(apart)
}
