//! Makes one store of those in a pipelined loop's branches that exclude each other.
//!
//! Apart, they would take a cycle each at an array's port, and wait for each other on the way to a buffer.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;

use crate::analysis::{Aliasing, Direction, excludes, groups, homes};
use crate::graph::{Access, AccessId, Graph, Rebuild};

const MOST_MEMBERS: usize = 16;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let is_candidate = |it: &Access| {
        it.writes() && graph[graph.scope_of(it)].pipelined && !it.volatile && it.share.is_none()
    };
    if graph.accesses.values().filter(|it| is_candidate(it)).count() < 2 {
        return;
    }
    let aliasing = Aliasing::new(graph);
    let kinship = |it: &Access| is_candidate(it).then_some((it.bank, it.bytes, it.mask_grain));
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
        let merged = members.into_iter().reduce(|all, own| {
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
