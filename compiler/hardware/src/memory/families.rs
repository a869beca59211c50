//! Finds sets of accesses at constant distances, which could all happen at once.

use std::hash::Hash;

use gatecl_ir::Atomic;
use rustc_hash::FxHashMap;

use super::aliasing::Aliasing;
use crate::Subject;
use crate::graph::{Access, Action, Kind};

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

/// Members go by their index, in the order of their addresses. They have one `kinship`, and
/// `suits` holds for the first and each other.
pub fn families<K: Eq + Hash>(
    aliasing: &Aliasing,
    subject: &Subject,
    direction: Direction,
    kinship: impl Fn(&Access) -> Option<K>,
    suits: impl Fn(&Access, &Access) -> bool,
) -> Vec<Vec<usize>> {
    let (graph, accesses) = (aliasing.graph, &aliasing.graph.accesses);
    let action = if direction == Direction::LoadsUp { Action::Load } else { Action::Store };
    let (mut families, mut open) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for node in &graph.nodes {
        // A joined access has one bounds check, which must not change sides with a call of `printf`.
        if let Kind::Access(index) = node.kind
            && Some(accesses[index].object) == subject.printf_buffer()
            && accesses[index].action == Action::Atomic(Atomic::Add)
        {
            open.clear();
        }
        let index = match node.kind {
            Kind::Access(index) if accesses[index].action == action && !accesses[index].volatile => index,
            Kind::First | Kind::Loop(_) | Kind::Barrier | Kind::Fence => {
                open.clear();
                continue;
            }
            _ => continue,
        };
        let access = &accesses[index];
        let Some(kinship) = kinship(access) else { continue };
        let key = (access.object, kinship, &aliasing.linears.of(access.offset).terms);
        let passes = |moved: usize, from: usize| {
            let is_free =
                |it: &Access| it.node == accesses[moved].node || !aliasing.meet(&accesses[moved], it);
            accesses[from..=index].iter().all(is_free)
        };
        let may_join = |members: &[usize]| {
            suits(&accesses[members[0]], access)
                && match direction {
                    Direction::LoadsUp => passes(index, members[0]),
                    Direction::StoresDown => members.iter().all(|&it| passes(it, members[members.len() - 1])),
                }
        };
        match open.get(&key).copied().filter(|&family: &usize| may_join(&families[family])) {
            Some(family) => families[family].push(index),
            None => {
                open.insert(key, families.len());
                families.push(vec![index]);
            }
        }
    }
    families.iter_mut().for_each(|it| it.sort_by_key(|&index| aliasing.place(&accesses[index])));
    families
}
