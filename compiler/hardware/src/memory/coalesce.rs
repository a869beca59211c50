//! Joins a work-item's neighbouring loads, or stores, into one wider access.

use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use super::aliasing::Aliasing;
use super::families::{Direction, families};
use crate::Subject;
use crate::bits::alignment_of;
use crate::graph::{Access, Action, Graph, Id, Kind, Rebuild};

/// The widest word of an on-chip memory, in bytes.
pub const WIDEST_WORD: u32 = 64;

/// Accesses by their index, with their place in the wider one.
struct Run {
    members: Vec<(usize, u32)>,
    bytes: u32,
}

pub fn coalesce(graph: Graph, subject: &Subject) -> Graph {
    Direction::BOTH.into_iter().fold(graph, |graph, it| join(&graph, subject, it).unwrap_or(graph))
}

fn join(graph: &Graph, subject: &Subject, direction: Direction) -> Option<Graph> {
    let aliasing = Aliasing::new(graph, &subject.objects);
    let families =
        families(&aliasing, subject, direction, |access| Some(graph[access.node].args[0]), |_, _| true);
    let runs: Vec<Run> = families.iter().flat_map(|it| runs(it, &aliasing, subject)).collect();
    let mut homes = FxHashMap::default();
    for (run, info) in runs.iter().enumerate().filter(|(_, run)| run.members.len() > 1) {
        homes.extend(info.members.iter().map(|&(index, start)| (index, (run, start))));
    }
    if homes.is_empty() {
        return None;
    }
    let mut loaded: FxHashMap<usize, Id> = FxHashMap::default();
    Some(Rebuild::run(graph, |pass, id| {
        let Kind::Access(index) = graph[id].kind else { return Some(pass.copy(id)) };
        let Some(&(number, start)) = homes.get(&index) else { return Some(pass.copy(id)) };
        let (run, access) = (&runs[number], &graph.accesses[index]);
        let align =
            run.members.iter().map(|&(it, start)| alignment_of(start, graph.accesses[it].align)).max();
        let active = pass.get(graph[id].args[0]);
        let offset = pass.new.plus(pass.get(access.offset), u128::from(start).wrapping_neg());
        let members = run.members.iter().map(|it| &graph.accesses[it.0]);
        let wide =
            Access { bytes: run.bytes, align: align.unwrap_or(1), offset, ..access.widened(start, members) };
        pass.new.remarks.insert(if access.writes() {
            Remark::CoalescedStores
        } else {
            Remark::CoalescedLoads
        });
        if access.action == Action::Load {
            let all = loaded
                .entry(number)
                .or_insert_with(|| pass.new.add_access(wide, run.bytes * 8, &[active, offset]));
            return Some(pass.new.slice(*all, start * 8, access.bytes * 8));
        }
        if run.members.iter().all(|member| member.0 <= index) {
            let data = |&(it, _): &(usize, u32)| pass.get(graph[graph.accesses[it].node].args[2]);
            let parts: Vec<Id> = run.members.iter().map(data).collect();
            let data = pass.new.concat(&parts);
            pass.new.add_access(wide, 0, &[active, offset, data]);
        }
        None
    }))
}

fn runs(family: &[usize], aliasing: &Aliasing, subject: &Subject) -> Vec<Run> {
    let accesses = &aliasing.graph.accesses;
    let first = &accesses[family[0]];
    let in_buffer = subject.objects[first.object].is_buffer();
    let widest = if in_buffer { subject.beat_bytes() } else { WIDEST_WORD };
    let place = |index: usize| aliasing.place(&accesses[index]);

    let mut runs: Vec<Run> = Vec::new();
    for &index in family {
        let bytes = accesses[index].bytes;
        // A beat comes whole anyway, so a load from the bus may step over what it does not need.
        let gap = if in_buffer && !first.writes() { 3 * bytes } else { 0 };
        let start_in = |run: &Run| u32::try_from(place(index) - place(run.members[0].0)).ok();
        let last = runs.last_mut().and_then(|run| Some((start_in(run)?, run)));
        match last.filter(|(start, run)| *start <= run.bytes + gap && start + bytes <= widest) {
            Some((start, run)) => {
                run.members.push((index, start));
                run.bytes = run.bytes.max(start + bytes);
            }
            None => runs.push(Run { members: vec![(index, 0)], bytes }),
        }
    }
    runs
}
