//! Finds sets of accesses that could all happen at once.

use std::hash::Hash;

use gatecl_ir::Atomic;
use rustc_hash::FxHashMap;

use super::Aliasing;
use crate::graph::{Access, AccessId, Action, Graph, Kind, NodeId};

/// Only one kind moves at a time: a load and a store that both moved could cross unseen.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// To the first of their family.
    LoadsUp,
    /// To the last.
    StoresDown,
}

impl Direction {
    pub const BOTH: [Direction; 2] = [Direction::LoadsUp, Direction::StoresDown];
}

/// Those at constant distances, in the order of their addresses. They have one `kinship`, and `suits` holds
/// for the first and each other.
pub fn families<K: Eq + Hash>(
    aliasing: &Aliasing,
    direction: Direction,
    kinship: impl Fn(&Access) -> Option<K>,
    suits: impl Fn(&Access, &Access) -> bool,
) -> Vec<Vec<AccessId>> {
    let graph = aliasing.graph;
    let key = |it: &Access| {
        let may_join = !it.volatile || graph.header.task && graph[it.object].is_buffer();
        Some((kinship(it).filter(|_| may_join)?, &aliasing.linears.of(it.offset()).terms))
    };
    let mut families = groups(
        graph,
        direction,
        key,
        |members, it| suits(&graph[members[0]], it),
        |a, b| aliasing.meet(a, b),
    );
    families.iter_mut().for_each(|it| it.sort_by_key(|&id| aliasing.place(&graph[id])));
    families
}

/// Accesses to one object, in program order. Each `suits` the members before it, and passes none that it may `meet`.
pub fn groups<K: Eq + Hash>(
    graph: &Graph,
    direction: Direction,
    mut kinship: impl FnMut(&Access) -> Option<K>,
    suits: impl Fn(&[AccessId], &Access) -> bool,
    meet: impl Fn(&Access, &Access) -> bool,
) -> Vec<Vec<AccessId>> {
    let action = if direction == Direction::LoadsUp { Action::Load } else { Action::Store };
    let mut families = Vec::<Vec<AccessId>>::new();
    let mut open = FxHashMap::default();
    for node in graph.nodes.values() {
        if node.kind == Kind::First || node.kind.divides_accesses() {
            open.clear();
        }
        let Kind::Access(id) = node.kind else { continue };
        let access = &graph[id];
        // A joined access has one bounds check, which must not change sides with a call of `printf`.
        if Some(access.object) == graph.header.printf_buffer
            && access.action == (Action::Atomic { op: Atomic::Add })
        {
            open.clear();
        }
        let Some(kinship) = (access.action == action).then(|| kinship(access)).flatten() else { continue };
        let key = (access.object, kinship, access.volatile, access.source.is_checked_later);
        let can_cross = |moved: AccessId, from: AccessId| {
            let mut crossed = (from.as_u32()..=id.as_u32()).map(AccessId::from_u32);
            crossed.all(|it| it == moved || !meet(&graph[moved], &graph[it]))
        };
        let may_join = |members: &[AccessId]| {
            suits(members, access)
                && match direction {
                    Direction::LoadsUp => can_cross(id, members[0]),
                    Direction::StoresDown => {
                        members.iter().all(|&it| can_cross(it, members[members.len() - 1]))
                    }
                }
        };
        match open.get(&key).copied().filter(|&family: &usize| may_join(&families[family])) {
            Some(family) => families[family].push(id),
            None => {
                open.insert(key, families.len());
                families.push(vec![id]);
            }
        }
    }
    families
}

/// The family of each access that is not alone in it, by its node.
pub fn homes<'f>(graph: &Graph, families: &'f [Vec<AccessId>]) -> FxHashMap<NodeId, &'f [AccessId]> {
    let several = families.iter().filter(|it| it.len() > 1);
    several.flat_map(|all| all.iter().map(|&it| (graph[it].node, &all[..]))).collect()
}
