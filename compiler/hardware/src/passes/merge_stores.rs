//! Makes one store of those in a loop's branches that exclude each other.
//!
//! Apart, they would take a cycle each at an array's port, and wait for each other on the way to a buffer.

use gatecl_boards::BoardSpec;
use gatecl_ir::{Remark, mask};

use crate::analysis::{Aliasing, Direction, excludes, groups, homes};
use crate::bits::alignment_of;
use crate::graph::{Access, AccessId, Graph, Rebuild, TOP};

const MOST_MEMBERS: usize = 16;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let is_candidate =
        |it: &Access| it.writes() && graph.scope_of(it) != TOP && !it.volatile && it.share.is_none();
    if graph.accesses.values().filter(|it| is_candidate(it)).count() < 2 {
        return;
    }
    let aliasing = Aliasing::new(graph);
    // A buffer's unit takes any size, under a mask.
    let shape = |it: &Access| {
        (it.mask_grain.is_some() || !graph[it.object].is_buffer() || graph[it.object].word_bytes.is_some())
            .then_some((it.bytes, it.mask_grain))
    };
    let kinship = |it: &Access| is_candidate(it).then(|| (it.bank, shape(it)));
    let suits = |members: &[AccessId], it: &Access| {
        let may_wait = |other: &Access| {
            let around = || graph.loops_around(graph.scope_of(it));
            !graph[it.object].is_buffer()
                || around().any(|scope| {
                    aliasing.meet_across_iterations(other, it, scope)
                        || aliasing.meet_across_iterations(it, other, scope)
                })
        };
        members.len() < MOST_MEMBERS
            && members.iter().any(|&other| may_wait(&graph[other]))
            && members.iter().all(|&other| excludes(graph, graph[other].active, it.active))
    };
    let meet = |a: &Access, b: &Access| aliasing.meet(a, b) && !excludes(graph, a.active, b.active);
    let families = groups(graph, Direction::StoresDown, kinship, suits, meet);
    let homes = homes(graph, &families);
    if homes.is_empty() {
        return;
    }
    *graph = Rebuild::run(graph, |pass, id| {
        let Some(family) = homes.get(&id) else { return Some(pass.copy(id)) };
        let members: Vec<Access> = (graph[*family.last()?].node == id)
            .then(|| family.iter().map(|&it| pass.access(&graph[it])).collect())?;
        let merged = of_one_size(&mut pass.new, members).into_iter().reduce(|all, own| {
            let mut others = own.request.parts().map(|it| it.1);
            let request =
                all.request.map(|it| pass.new.mux(own.active, others.next().expect("they are alike"), it));
            Access {
                active: pass.new.or(all.active, own.active),
                offset: Some(pass.new.mux(own.active, own.offset(), all.offset())),
                align: all.align.min(own.align),
                may_miss: all.may_miss && own.may_miss,
                source: all.source.clone().joined(&own).anywhere(),
                request,
                ..all
            }
        });
        pass.new.add_access(merged?, 0);
        None
    });
    graph.remarks.insert(Remark::MergedStores);
}

fn of_one_size(graph: &mut Graph, mut stores: Vec<Access>) -> Vec<Access> {
    let bytes = stores.iter().map(|it| it.bytes).max().unwrap_or(0);
    let grain = stores
        .iter()
        .fold(bytes, |grain, it| alignment_of(it.bytes, grain.next_power_of_two()).min(it.align));
    if stores.iter().any(|it| it.bytes < bytes) {
        for store in &mut stores {
            store.request.data = store.request.data.map(|it| graph.resize(it, bytes * 8));
            store.request.mask = Some(graph.constant(bytes / grain, mask(store.bytes / grain)));
            (store.bytes, store.mask_grain) = (bytes, Some(grain));
        }
    }
    stores
}
