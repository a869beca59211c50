//! Joins neighbouring accesses to a buffer that each have a condition of their own, as an unrolled
//! loop with a test for the edge leaves them, into one with a mask.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use crate::analysis::{Aliasing, Direction, families};
use crate::bits::alignment_of;
use crate::graph::{Access, AccessId, Graph, NodeId, Rebuild, Request};

/// A wide load takes two cycles where it crosses beats, which costs more than fewer than these would.
const FEWEST_LOADS: usize = 4;

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    for direction in Direction::BOTH {
        let runs = runs(graph, board, direction);
        if !runs.is_empty() {
            *graph = join(graph, &runs);
            graph.remarks.insert(match direction {
                Direction::LoadsUp => Remark::MaskedLoads,
                Direction::StoresDown => Remark::MaskedStores,
            });
        }
    }
}

fn join(graph: &Graph, runs: &[Vec<AccessId>]) -> Graph {
    let mut homes = FxHashMap::default();
    for (number, run) in runs.iter().enumerate() {
        homes.extend((0..).zip(run).map(|(at, &id)| (graph[id].node, (id, number, at))));
    }
    let mut loaded: FxHashMap<usize, NodeId> = FxHashMap::default();
    Rebuild::run(graph, |pass, node| {
        let Some(&(id, number, at)) = homes.get(&node) else { return Some(pass.copy(node)) };
        let members = &runs[number];
        if !graph[id].writes() {
            let all = *loaded.entry(number).or_insert_with(|| add_wide(pass, members, at));
            let bits = graph[id].bytes * 8;
            return Some(pass.new.slice(all, at * bits, bits));
        }
        if members.iter().all(|&member| member <= id) {
            add_wide(pass, members, at);
        }
        None
    })
}

/// Each holds accesses of one size that follow each other without a gap.
fn runs(graph: &Graph, board: &BoardSpec, direction: Direction) -> Vec<Vec<AccessId>> {
    let aliasing = Aliasing::new(graph);
    let in_beats = |it: &Access| {
        it.share.is_none()
            && (!it.source.is_checked_later || it.bytes <= it.align)
            && graph.choices.memory(it.object).cache_banks.is_none()
            && graph[it.object].is_buffer()
            && graph[it.object].word_bytes.is_none()
    };
    let known_at = graph.known_at();
    let can_move = |first: &Access, it: &Access| {
        it.writes() || graph.operands(it.node).iter().all(|&operand| known_at[operand] < Some(first.node))
    };
    let fewest = if direction == Direction::LoadsUp { FEWEST_LOADS } else { 2 };
    let place = |id: AccessId| aliasing.place(&graph[id]);
    let mut runs = Vec::new();
    for family in families(&aliasing, direction, |it| in_beats(it).then_some(it.bytes), can_move) {
        let bytes = graph[family[0]].bytes;
        let rows = family.chunk_by(|&a, &b| place(b) - place(a) == i64::from(bytes));
        let in_beat = (board.memory.beat_bytes() as usize / bytes as usize).max(1);
        let in_beats = rows.flat_map(|row| row.chunks(in_beat));
        runs.extend(in_beats.filter(|run| run.len() >= fewest).map(<[AccessId]>::to_vec));
    }
    runs
}

/// In the place of the member `at`. Each member's bounds are checked apart, and the mask has the result.
fn add_wide(pass: &mut Rebuild, members: &[AccessId], at: u32) -> NodeId {
    let old = pass.old;
    let members: Vec<&Access> = members.iter().map(|&id| &old[id]).collect();
    let here = members[at as usize];
    // An alignment is promised only for an access that happens.
    let align =
        (0..).zip(&members).map(|(at, it)| alignment_of(at * here.bytes, it.align)).min().unwrap_or(1);
    let grain = alignment_of(here.bytes, align);

    let mut early = FxHashMap::default();
    let mut any = pass.new.constant(1, 0);
    let (mut mask, mut data) = (Vec::new(), Vec::new());
    for &member in &members {
        let moved = member.clone().map_operands(|it| pass.ahead_of_time(&mut early, here.node, it));
        pass.new.at = old[member.node].at;
        let active = pass.new.check_bounds(&moved);
        any = pass.new.or(any, active);
        mask.extend((0..here.bytes / grain).map(|_| active));
        data.extend(moved.request.data);
    }
    let start = at * here.bytes;
    let address = pass.new.plus(pass.get(here.offset()), u128::from(start).wrapping_neg());
    let bytes = here.bytes * members.len() as u32;
    let wide = Access {
        bytes,
        align,
        mask_grain: Some(grain),
        active: any,
        request: Request {
            data: here.writes().then(|| pass.new.concat(&data)),
            mask: Some(pass.new.concat(&mask)),
            ..Request::at(address)
        },
        source: members.iter().fold(here.source.moved_by(-i64::from(start)), |all, it| all.joined(it)),
        ..here.clone()
    };
    pass.new.add_access(wide, if here.writes() { 0 } else { bytes * 8 })
}
