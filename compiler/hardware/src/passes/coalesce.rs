//! Joins a work-item's neighbouring loads, or stores, into one wider access.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use super::lay_out::WIDEST_WORD;
use crate::analysis::{Aliasing, Direction, families};
use crate::bits::alignment_of;
use crate::graph::{Access, AccessId, Graph, NodeId, Rebuild, Request};

/// Accesses that become one.
struct Run {
    /// Each with its place in the wider one.
    members: Vec<(AccessId, u32)>,
    bytes: u32,
}

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    for direction in Direction::BOTH {
        let aliasing = Aliasing::new(graph);
        let families = families(&aliasing, direction, |access| Some(access.active), |_, _| true);
        let all = families.iter().flat_map(|it| runs(it, &aliasing, board));
        let runs: Vec<Run> = all.filter(|run| run.members.len() > 1).collect();
        if !runs.is_empty() {
            *graph = join(graph, &runs);
            graph.remarks.insert(match direction {
                Direction::LoadsUp => Remark::CoalescedLoads,
                Direction::StoresDown => Remark::CoalescedStores,
            });
        }
    }
}

fn join(graph: &Graph, runs: &[Run]) -> Graph {
    let mut homes = FxHashMap::default();
    for (number, run) in runs.iter().enumerate() {
        homes.extend(run.members.iter().map(|&(id, start)| (graph[id].node, (id, number, start))));
    }
    let mut loaded: FxHashMap<usize, NodeId> = FxHashMap::default();
    Rebuild::run(graph, |pass, node| {
        let Some(&(id, number, start)) = homes.get(&node) else { return Some(pass.copy(node)) };
        let run = &runs[number];
        if !graph[id].writes() {
            let all = *loaded.entry(number).or_insert_with(|| add_wide(pass, run, &graph[id], start));
            return Some(pass.new.slice(all, start * 8, graph[id].bytes * 8));
        }
        if run.members.iter().all(|member| member.0 <= id) {
            add_wide(pass, run, &graph[id], start);
        }
        None
    })
}

/// In the place of the member that lies `start` bytes into it.
fn add_wide(pass: &mut Rebuild, run: &Run, member: &Access, start: u32) -> NodeId {
    let old = pass.old;
    let members = || run.members.iter().map(|it| &old[it.0]);
    let address = pass.new.plus(pass.get(member.offset()), u128::from(start).wrapping_neg());
    let parts: Vec<NodeId> = members().filter_map(|it| it.request.data).map(|it| pass.get(it)).collect();
    let wide = Access {
        bytes: run.bytes,
        align: run.members.iter().map(|&(it, start)| alignment_of(start, old[it].align)).max().unwrap_or(1),
        active: pass.get(member.active),
        request: Request { data: member.writes().then(|| pass.new.concat(&parts)), ..Request::at(address) },
        source: members().fold(member.source.moved_by(-i64::from(start)), |all, it| all.joined(it)),
        ..member.clone()
    };
    pass.new.add_access(wide, if member.writes() { 0 } else { run.bytes * 8 })
}

fn runs(family: &[AccessId], aliasing: &Aliasing, board: &BoardSpec) -> Vec<Run> {
    let graph = aliasing.graph;
    let first = &graph[family[0]];
    let in_buffer = graph[first.object].is_buffer();
    let widest = if in_buffer { board.memory.beat_bytes() as u32 } else { WIDEST_WORD };
    let place = |id: AccessId| aliasing.place(&graph[id]);

    let mut runs: Vec<Run> = Vec::new();
    for &id in family {
        let bytes = graph[id].bytes;
        // A beat comes whole anyway, so a load from the bus may step over what it does not need.
        let gap = if in_buffer && !first.writes() && !first.volatile { 3 * bytes } else { 0 };
        let start_in = |run: &Run| u32::try_from(place(id) - place(run.members[0].0)).ok();
        let last = runs.last_mut().and_then(|run| Some((start_in(run)?, run)));
        let follows =
            |start: u32, run: &Run| start <= run.bytes + gap && (!first.volatile || start == run.bytes);
        match last.filter(|(start, run)| follows(*start, run) && start + bytes <= widest) {
            Some((start, run)) => {
                run.members.push((id, start));
                run.bytes = run.bytes.max(start + bytes);
            }
            None => runs.push(Run { members: vec![(id, 0)], bytes }),
        }
    }
    runs
}
