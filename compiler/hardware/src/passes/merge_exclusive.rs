//! Gives one operator to two operations of which at most one is ever wanted, as in `c ? sin(a) : sin(b)`.
//!
//! The condition chooses the operands. What stood between the two and needs either moves behind the new node.

use cranelift_entity::{EntitySet, SecondaryMap};
use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{Graph, Kind, NodeId, Rebuild, ScopeId};

/// Each pair that is looked at costs a walk through the graph. These are the nodes of all such walks.
const MOST_WORK: usize = 200_000;
const MOST_LITERALS: usize = 8;

/// That a node of one bit has this value.
type Literal = (NodeId, bool);
type Literals = SmallVec<[Literal; 2]>;

struct Merge {
    /// The first is wanted only if `select` holds, and the second only if it does not.
    pair: [NodeId; 2],
    select: NodeId,
    /// The new node comes after this one.
    place: NodeId,
    /// The nodes that need either of the pair, and the pair.
    dependent: EntitySet<NodeId>,
}

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let mut tries = MOST_WORK / graph.nodes.len().max(1);
    while let Some(merge) = find(graph, &mut tries) {
        *graph = merged(graph, &merge);
        graph.remarks.insert(Remark::ExclusiveSharing);
    }
}

/// Adds all that follows from the literal.
fn imply(graph: &Graph, (id, holds): Literal, literals: &mut Literals) {
    match graph.as_op(id) {
        _ if literals.len() >= MOST_LITERALS => {}
        Some((Op::Not, &[inverse])) => imply(graph, (inverse, !holds), literals),
        found => {
            literals.push((id, holds));
            if let (Some((Op::And, parts)), true) | (Some((Op::Or, parts)), false) = (found, holds) {
                parts.iter().for_each(|&part| imply(graph, (part, holds), literals));
            }
        }
    }
}

/// For each node that anything needs, what holds whenever its value matters.
fn wanted_only_if(graph: &Graph) -> SecondaryMap<NodeId, Option<Literals>> {
    let mut wanted = SecondaryMap::<NodeId, Option<Literals>>::new();
    for id in graph.ids().rev() {
        let Some(own) = (if graph[id].kind.is_pure() { wanted[id].clone() } else { Some(Literals::new()) })
        else {
            continue;
        };
        for (place, operand) in graph.operands(id).into_iter().enumerate() {
            let mut literals = own.clone();
            match (graph.as_op(id), graph.access(id)) {
                (Some((Op::Mux, operands)), _) if place > 0 => {
                    imply(graph, (operands[0], place == 1), &mut literals)
                }
                (_, Some(access)) if place > 1 => imply(graph, (access.active, true), &mut literals),
                _ => {}
            }
            wanted[operand].get_or_insert_with(|| literals.clone()).retain(|it| literals.contains(it));
        }
    }
    wanted
}

fn find(graph: &Graph, tries: &mut usize) -> Option<Merge> {
    let large: Vec<NodeId> =
        graph.ids().filter(|&id| !graph[id].uniform && graph.operator_kind(id).is_some()).collect();
    if large.len() < 2 {
        return None;
    }
    let wanted = wanted_only_if(graph);
    let mut earlier = FxHashMap::<(ScopeId, Literal), Vec<NodeId>>::default();
    for id in large {
        for &(select, holds) in wanted[id].iter().flatten() {
            let rivals = earlier.get(&(graph[id].scope, (select, !holds))).into_iter().flatten();
            for &rival in rivals.filter(|&&it| are_alike(graph, it, id)) {
                *tries = tries.checked_sub(1)?;
                if let Some(merge) = possible(graph, if holds { [id, rival] } else { [rival, id] }, select) {
                    return Some(merge);
                }
            }
            earlier.entry((graph[id].scope, (select, holds))).or_default().push(id);
        }
    }
    None
}

fn are_alike(graph: &Graph, a: NodeId, b: NodeId) -> bool {
    let shape = |id: NodeId| {
        let widths = graph[id].kind.clone().map_operands(|it| NodeId::from_u32(graph.width(it)));
        (widths, graph.width(id))
    };
    shape(a) == shape(b)
}

/// The new node may depend on neither of the pair. In a pipelined loop that goes for earlier iterations too,
/// as a recurrence would grow longer.
fn possible(graph: &Graph, pair: [NodeId; 2], select: NodeId) -> Option<Merge> {
    let (start, place) = (pair[0].min(pair[1]), pair[0].max(pair[1]).max(select));
    let mut dependent = EntitySet::new();
    dependent.extend(pair);
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for id in graph.ids() {
            if graph.operands(id).iter().any(|&it| dependent.contains(it)) {
                dependent.insert(id);
                if let Kind::Next { phi, .. } = graph[id].kind {
                    has_grown |= graph[graph[id].scope].pipelined && dependent.insert(phi);
                }
            }
        }
    }
    let mut inputs = pair.into_iter().flat_map(|it| graph.operands(it)).chain([select]);
    let is_in_the_way = |id: NodeId| match graph[id].kind {
        Kind::First | Kind::Again { .. } => true,
        ref kind => dependent.contains(id) && !kind.is_pure(),
    };
    let mut between = (start.as_u32()..=place.as_u32()).map(NodeId::from_u32);
    let is_free = !inputs.any(|it| dependent.contains(it)) && !between.any(is_in_the_way);
    is_free.then_some(Merge { pair, select, place, dependent })
}

fn merged(graph: &Graph, Merge { pair, select, place, dependent }: &Merge) -> Graph {
    let moved = (pair[0].min(pair[1]).as_u32()..=place.as_u32()).map(NodeId::from_u32);
    let moved: Vec<NodeId> = moved.filter(|&id| dependent.contains(id)).collect();
    Rebuild::run(graph, |pass, id| {
        if moved.binary_search(&id).is_err() {
            let copy = pass.copy(id);
            pass.set(id, copy);
        }
        if id == *place {
            (pass.new.scope, pass.new.at) = (graph[pair[0]].scope, graph[pair[0]].at);
            let mut others = graph.operands(pair[1]).into_iter();
            let kind = graph[pair[0]].kind.clone().map_operands(|own| {
                let [select, own, other] =
                    [*select, own, others.next().expect("they are alike")].map(|it| pass.get(it));
                pass.new.mux(select, own, other)
            });
            let both = pass.add_folded(kind, graph.width(pair[0]));
            for &id in &moved {
                pass.new.at = graph[id].at;
                let new = if pair.contains(&id) { both } else { pass.copy(id) };
                pass.set(id, new);
                graph[id].name.iter().for_each(|name| pass.new.name(new, name));
            }
        }
        (id >= *place || moved.binary_search(&id).is_err()).then(|| pass.get(id))
    })
}
