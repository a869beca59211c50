//! Finds sets of accesses at constant distances, which could all happen at once.

use std::hash::Hash;

use gatecl_ir::Atomic;
use rustc_hash::FxHashMap;

use super::Aliasing;
use crate::graph::{Access, AccessId, Action, Kind};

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

/// Members are in the order of their addresses. They have one `kinship`, and `suits` holds for the
/// first and each other.
pub fn families<K: Eq + Hash>(
    aliasing: &Aliasing,
    direction: Direction,
    kinship: impl Fn(&Access) -> Option<K>,
    suits: impl Fn(&Access, &Access) -> bool,
) -> Vec<Vec<AccessId>> {
    let graph = aliasing.graph;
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
        let Some(kinship) = kinship(access).filter(|_| access.action == action && !access.volatile) else {
            continue;
        };
        let key = (access.object, kinship, &aliasing.linears.of(access.offset()).terms);
        let can_cross = |moved: AccessId, from: AccessId| {
            let mut crossed = (from.as_u32()..=id.as_u32()).map(AccessId::from_u32);
            crossed.all(|it| it == moved || !aliasing.meet(&graph[moved], &graph[it]))
        };
        let may_join = |members: &[AccessId]| {
            suits(&graph[members[0]], access)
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
    families.iter_mut().for_each(|it| it.sort_by_key(|&id| aliasing.place(&graph[id])));
    families
}
