//! Whether a load's value is used whenever the load happens.

use cranelift_entity::SecondaryMap;
use gatecl_netlist::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Ranges, implies};
use crate::graph::{Access, Action, Graph, Kind, NodeId, ObjectId, Operands, TOP};

/// The nodes that are visited for all of a kernel's loads. Those that are left count as used.
const MOST_WORK: u32 = 400_000;

/// How it is followed whether a value that is stored in an array is ever loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// No load of the array follows, so only another iteration could.
    UntilNextIteration,
    /// One loop has all of the array's accesses, and can remember where the value went.
    ByAddress,
}

/// For the stores whose data need not count as used.
pub fn keepings(graph: &Graph) -> FxHashMap<NodeId, Keeping> {
    let (mut arrays, mut keepings) = (FxHashMap::<ObjectId, Vec<&Access>>::default(), FxHashMap::default());
    for access in graph.accesses.values().filter(|it| graph[it.object].is_array()) {
        arrays.entry(access.object).or_default().push(access);
    }
    for (object, all) in arrays.into_iter().filter(|it| it.1.iter().all(|it| !it.volatile && !it.is_atomic()))
    {
        let (scope, last_load) =
            (graph.scope_of(all[0]), all.iter().rfind(|it| !it.writes()).map(|it| it.node));
        let is_in_one_loop = graph[scope].pipelined
            && (graph[object].scope == Some(scope) || graph.header.task && graph.parent(scope) == TOP)
            && all.iter().all(|it| graph.scope_of(it) == scope && it.align >= it.bytes);
        let stores = all.iter().filter(|it| it.writes()).map(|it| it.node);
        if is_in_one_loop && stores.clone().any(|it| Some(it) < last_load) {
            keepings.extend(stores.map(|it| (it, Keeping::ByAddress)));
        } else {
            keepings.extend(
                stores.filter(|&it| Some(it) > last_load).map(|it| (it, Keeping::UntilNextIteration)),
            );
        }
    }
    keepings
}

pub struct Uses<'g> {
    graph: &'g Graph,
    keepings: &'g FxHashMap<NodeId, Keeping>,
    users: SecondaryMap<NodeId, Operands>,
    /// Nodes that are used whenever a condition holds.
    used: FxHashSet<(NodeId, NodeId)>,
    implied: FxHashMap<(NodeId, NodeId, bool), bool>,
    work: u32,
}

impl<'g> Uses<'g> {
    pub fn new(graph: &'g Graph, keepings: &'g FxHashMap<NodeId, Keeping>) -> Self {
        let mut users = SecondaryMap::<NodeId, Operands>::new();
        graph.ids().for_each(|id| graph.operands(id).into_iter().for_each(|it| users[it].push(id)));
        // Of each array: a store is used by the next, and the last by the loads.
        let mut lasts = FxHashMap::default();
        for store in graph.accesses.values().filter(|it| keepings.get(&it.node) == Some(&Keeping::ByAddress))
        {
            lasts.insert(store.object, store.node).into_iter().for_each(|it| users[it].push(store.node));
        }
        for load in graph.accesses.values().filter(|it| it.action == Action::Load) {
            lasts.get(&load.object).into_iter().for_each(|&it| users[it].push(load.node));
        }
        Uses { graph, keepings, users, used: FxHashSet::default(), implied: FxHashMap::default(), work: 0 }
    }

    /// Those that may be outside their objects, with a value that may go unused.
    pub fn droppable_loads(mut self) -> Vec<NodeId> {
        let graph = self.graph;
        let loads = graph.accesses.values().rev().filter(|it| !it.writes() && !it.volatile);
        let mut droppable: Vec<&Access> = loads.filter(|it| !self.is_used(it.node, it.active)).collect();
        if !droppable.is_empty() {
            let ranges = Ranges::new(graph);
            droppable.retain(|it| !ranges.stays_inside(it));
        }
        droppable.into_iter().map(|it| it.node).collect()
    }

    fn is_used(&mut self, load: NodeId, condition: NodeId) -> bool {
        // Each with the node that it was reached from.
        let (mut pending, mut seen) = (vec![load], FxHashMap::from_iter([(load, None)]));
        while let Some(id) = pending.pop() {
            for user in self.users[id].clone() {
                self.work += 1;
                let passes = self.needs(user, id, condition);
                let is_end = self.is_effect_of(user, id) || self.used.contains(&(user, condition));
                if passes && is_end || self.work > MOST_WORK {
                    self.used
                        .extend(std::iter::successors(Some(id), |it| seen[it]).map(|it| (it, condition)));
                    return true;
                }
                if passes && !seen.contains_key(&user) {
                    seen.insert(user, Some(id));
                    pending.push(user);
                }
            }
        }
        false
    }

    /// An address is as much used as what is loaded from it.
    fn is_effect_of(&self, user: NodeId, operand: NodeId) -> bool {
        match self.graph.access(user) {
            Some(store) if self.keepings.contains_key(&user) => {
                [store.active, store.offset()].contains(&operand)
            }
            Some(access) => access.writes() || access.volatile || access.active == operand,
            None => self.graph[user].kind.has_effect(),
        }
    }

    /// Whether the user takes the operand whenever the condition holds.
    fn needs(&mut self, user: NodeId, operand: NodeId, condition: NodeId) -> bool {
        let graph = self.graph;
        let (decider, holds) = match (graph.as_op(user), graph.access(user)) {
            (Some((Op::Mux, &[select, then, _])), _) => (select, operand == then),
            (Some((op @ (Op::And | Op::Or), &[a, b])), _) if graph.width(user) == 1 => {
                (if a == operand { b } else { a }, *op == Op::And)
            }
            (_, Some(_)) if self.keepings.contains_key(&user) && self.keepings.contains_key(&operand) => {
                return true;
            }
            (_, Some(access)) => (access.active, true),
            _ => return !matches!(graph[user].kind, Kind::Next { .. }),
        };
        let key = (condition, decider, holds);
        decider == operand
            || *self.implied.entry(key).or_insert_with(|| implies(graph, condition, decider, holds))
    }
}
