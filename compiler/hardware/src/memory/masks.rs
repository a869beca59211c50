//! Joins neighbouring accesses to a buffer that each have a condition of their own, as an unrolled
//! loop with a test for the edge leaves them, into one with a mask.

use std::collections::BTreeSet;

use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use super::aliasing::Aliasing;
use super::families::{Direction, families};
use super::{Words, checked};
use crate::Subject;
use crate::bits::alignment_of;
use crate::graph::{Access, Graph, Id, Kind, Rebuild};

/// A wide load takes two cycles where it crosses beats, which costs more than fewer than these would.
const FEWEST_LOADS: usize = 4;

pub fn join_under_masks(graph: Graph, subject: &Subject, words: &Words) -> Graph {
    Direction::BOTH.into_iter().fold(graph, |graph, it| join(&graph, subject, words, it).unwrap_or(graph))
}

fn join(graph: &Graph, subject: &Subject, words: &Words, direction: Direction) -> Option<Graph> {
    let runs = runs(graph, subject, words, direction);
    let homes: FxHashMap<usize, (usize, u32)> = runs
        .iter()
        .enumerate()
        .flat_map(|(run, it)| it.iter().copied().zip((0..).map(move |at| (run, at))))
        .collect();
    if homes.is_empty() {
        return None;
    }
    let mut loaded: FxHashMap<usize, Id> = FxHashMap::default();
    Some(Rebuild::run(graph, |pass, id| {
        let Kind::Access(index) = graph[id].kind else { return Some(pass.copy(id)) };
        let Some(&(run, at)) = homes.get(&index) else { return Some(pass.copy(id)) };
        let (members, bits) = (&runs[run], graph.accesses[index].bytes * 8);
        if direction == Direction::LoadsUp {
            let all = *loaded.entry(run).or_insert_with(|| add_wide(pass, subject, members, at));
            return Some(pass.new.slice(all, at * bits, bits));
        }
        if members.iter().all(|&member| member <= index) {
            add_wide(pass, subject, members, at);
        }
        None
    }))
}

/// Each holds accesses of one size, by their index, that follow each other without a gap.
fn runs(graph: &Graph, subject: &Subject, words: &Words, direction: Direction) -> Vec<Vec<usize>> {
    let aliasing = Aliasing::new(graph, &subject.objects);
    let in_beats = |it: &Access| subject.objects[it.object].is_buffer() && words.of(it.object).is_none();
    // For each node, the last that it depends on which is no plain operation.
    let mut known_at: Vec<Option<Id>> = Vec::with_capacity(graph.nodes.len());
    for id in graph.ids() {
        let from_operands = || graph[id].args.iter().filter_map(|it| known_at[it.index()]).max();
        known_at.push(if graph[id].is_pure() { from_operands() } else { Some(id) });
    }
    let can_move = |first: &Access, it: &Access| {
        it.writes() || graph[it.node].args.iter().all(|arg| known_at[arg.index()] < Some(first.node))
    };
    let fewest = if direction == Direction::LoadsUp { FEWEST_LOADS } else { 2 };
    let mut runs = Vec::new();
    for family in families(&aliasing, subject, direction, |it| in_beats(it).then_some(it.bytes), can_move) {
        let (bytes, place) =
            (graph.accesses[family[0]].bytes, |it: usize| aliasing.place(&graph.accesses[it]));
        let rows = family.chunk_by(|&a, &b| place(b) - place(a) == i64::from(bytes));
        let in_beats = rows.flat_map(|row| row.chunks((subject.beat_bytes() / bytes).max(1) as usize));
        runs.extend(in_beats.filter(|run| run.len() >= fewest).map(<[usize]>::to_vec));
    }
    runs
}

/// In the place of the member `at`. Each member's bounds are checked apart, and the mask has the result.
fn add_wide(pass: &mut Rebuild, subject: &Subject, members: &[usize], at: u32) -> Id {
    let old = pass.old;
    let members: Vec<&Access> = members.iter().map(|&index| &old.accesses[index]).collect();
    let here @ &Access { bytes, .. } = members[at as usize];
    // An alignment is promised only for an access that happens.
    let align = (0..).zip(&members).map(|(at, it)| alignment_of(at * bytes, it.align)).min().unwrap_or(1);
    let grain = alignment_of(bytes, align);

    let mut early = FxHashMap::default();
    let (mut any, mut mask, mut data) = (pass.new.constant(1, 0), Vec::new(), Vec::new());
    for member in &members {
        let node = &old[member.node];
        let args: Vec<Id> = node.args.iter().map(|&arg| computed(pass, &mut early, here.node, arg)).collect();
        pass.new.at = node.at;
        let active = checked(
            &mut pass.new,
            &subject.objects,
            &Access { offset: args[1], ..(*member).clone() },
            args[0],
        );
        any = pass.new.or(any, active);
        mask.extend((0..bytes / grain).map(|_| active));
        data.extend(args.get(2));
    }
    let offset = pass.get(here.offset);
    let graph = &mut pass.new;
    let offset = graph.plus(offset, u128::from(at * bytes).wrapping_neg());
    let (wide, bytes) = (here.widened(at * bytes, members.iter().copied()), bytes * members.len() as u32);
    let wide = Access { bytes, align, offset, mask_grain: Some(grain), ..wide };
    graph.remarks.insert(if here.writes() { Remark::MaskedStores } else { Remark::MaskedLoads });
    let mut operands = vec![any, offset];
    operands.extend(here.writes().then(|| graph.concat(&data)));
    operands.push(graph.concat(&mask));
    graph.add_access(wide, if here.writes() { 0 } else { bytes * 8 }, &operands)
}

/// The new node for `wanted`, with whatever of it comes after `now` computed `early`.
fn computed(pass: &mut Rebuild, early: &mut FxHashMap<Id, Id>, now: Id, wanted: Id) -> Id {
    let (mut missing, mut work) = (BTreeSet::new(), vec![wanted]);
    while let Some(id) = work.pop() {
        if id > now && !early.contains_key(&id) && missing.insert(id) {
            work.extend(&pass.old[id].args);
        }
    }
    let find = |pass: &Rebuild, early: &FxHashMap<Id, Id>, id| {
        early.get(&id).copied().unwrap_or_else(|| pass.get(id))
    };
    for id in missing {
        let args: Vec<Id> = pass.old[id].args.iter().map(|&arg| find(pass, early, arg)).collect();
        pass.new.at = pass.old[id].at;
        early.insert(id, pass.copy_with(id, pass.old.width(id), &args));
    }
    find(pass, early, wanted)
}
