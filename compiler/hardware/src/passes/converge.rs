//! Lets a work-item go on round a loop that it has left, for as long as other lanes of its token need to.
//!
//! A phi tells whether it is still in the loop, and every effect waits for that. What is used after the loop is
//! kept from its own last iteration.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;

use crate::analysis::Lanes;
use crate::graph::{Graph, Kind, NodeId, Rebuild, ScopeId};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    if graph.choices.lanes() == 1 {
        return;
    }
    let lanes = Lanes::new(graph);
    if !graph.scopes.keys().any(|it| lanes.diverges(it)) {
        return;
    }
    let homes = homes(graph, &lanes);
    let results = results(graph, &lanes, &homes);
    // For each open loop that diverges: its `first`, its phi, and whether a lane is in it and in those around it.
    let mut open: Vec<[NodeId; 3]> = Vec::new();
    let mut rebuilt = EntitySet::new();
    *graph = Rebuild::run(graph, |pass, id| {
        let (scope, inside) = (graph[id].scope, open.last().map(|it| it[2]));
        let masked = |pass: &mut Rebuild, bit: NodeId| inside.map_or(bit, |it| pass.new.and(bit, it));
        let kind = match graph[id].kind.clone() {
            _ if rebuilt.contains(id) => return Some(pass.get(id)),
            Kind::First if lanes.diverges(scope) => {
                let (first, initial) = (pass.copy(id), pass.new.constant(1, 1));
                let stays = pass.new.add(Kind::Phi { initial, first }, 1);
                pass.new.name(stays, &"in_loop".into());
                open.push([first, stays, masked(pass, stays)]);
                return Some(first);
            }
            Kind::Access(access) => {
                let mut access = pass.access(&graph[access]);
                access.active = masked(pass, access.active);
                return Some(pass.new.add_access(access, graph.width(id)));
            }
            Kind::Fault { cause, object, condition } => {
                Kind::Fault { cause, object, condition: masked(pass, pass.get(condition)) }
            }
            Kind::Barrier { active, slot, group_size } => Kind::Barrier {
                active: masked(pass, pass.get(active)),
                slot: pass.get(slot),
                group_size: pass.get(group_size),
            },
            Kind::Again { condition } => {
                let (entered, own) = lanes.split_condition(scope, condition);
                let [mut entered, mut own] =
                    [entered, own].map(|it| it.map_or(pass.new.constant(1, 1), |it| pass.get(it)));
                if let Some([first, stays, _]) = open.pop_if(|_| lanes.diverges(scope)) {
                    own = pass.new.and(own, stays);
                    pass.new.add_next(stays, own);
                    for id in graph.ids().filter(|&it| homes[it] == Some(scope)) {
                        let copy = pass.copy(id);
                        pass.set(id, copy);
                        rebuilt.insert(id);
                    }
                    results.get(&scope).into_iter().flatten().for_each(|&id| keep(pass, id, first, stays));
                }
                pass.new.scope = graph.parent(scope);
                entered = open.last().map_or(entered, |it| pass.new.and(entered, it[2]));
                pass.new.scope = scope;
                Kind::Again { condition: pass.new.and(entered, own) }
            }
            _ => return Some(pass.copy(id)),
        };
        Some(pass.new.add(kind, 0))
    });
    graph.remarks.insert(Remark::DivergentLoop);
}

/// From here on, the node is what it was in the lane's own last iteration.
fn keep(pass: &mut Rebuild, id: NodeId, first: NodeId, stays: NodeId) {
    let value = pass.get(id);
    let initial = pass.new.like(value, 0);
    let earlier = pass.new.add(Kind::Phi { initial, first }, pass.new.width(value));
    let kept = pass.new.mux(stays, value, earlier);
    pass.new.add_next(earlier, kept);
    pass.set(id, kept);
}

/// The loop that each choice between its ways out moves into, so that only the chosen value is kept.
fn homes(graph: &Graph, lanes: &Lanes) -> SecondaryMap<NodeId, Option<ScopeId>> {
    let (mut homes, mut last) = (SecondaryMap::new(), None);
    for (id, node) in &graph.nodes {
        match (&node.kind, last) {
            (&Kind::Loop { body }, _) => last = lanes.diverges(body).then_some((body, id)),
            (Kind::Op { op: Op::Mux | Op::And | Op::Or | Op::Not, operands }, Some((body, end))) => {
                let is_inside = |&it: &NodeId| homes[it] == Some(body) || graph[it].scope == body;
                let is_at_hand = |it: &NodeId| is_inside(it) || graph[*it].uniform && *it < end;
                let moves = graph[body].parent == Some(node.scope) && operands.iter().any(is_inside);
                homes[id] = (moves && operands.iter().all(is_at_hand)).then_some(body);
            }
            _ => {}
        }
    }
    homes
}

/// For each loop that diverges, its nodes that are used after it.
fn results(
    graph: &Graph,
    lanes: &Lanes,
    homes: &SecondaryMap<NodeId, Option<ScopeId>>,
) -> BTreeMap<ScopeId, Vec<NodeId>> {
    let scope_of = |id: NodeId| homes[id].unwrap_or(graph[id].scope);
    let mut results = BTreeMap::<ScopeId, Vec<NodeId>>::new();
    for user in graph.ids() {
        for id in graph.operands(user) {
            let left = graph.ancestry(scope_of(id)).take_while(|&it| !graph.encloses(it, scope_of(user)));
            left.filter(|&it| lanes.diverges(it)).for_each(|it| results.entry(it).or_default().push(id));
        }
    }
    for used in results.values_mut() {
        used.sort_unstable();
        used.dedup();
    }
    results
}
