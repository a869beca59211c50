//! Makes one transfer of as many as a channel's item holds. `explore` has chosen that size for both ends.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use crate::analysis::homes;
use crate::graph::{Access, Graph, Rebuild, Request};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let mut families = Vec::new();
    for (id, object) in graph.objects.iter().filter(|it| it.1.channel_end().is_some()) {
        let own: Vec<_> = graph.accesses.keys().filter(|&it| graph[it].object == id).collect();
        let count = own.first().map_or(1, |&it| object.size / graph[it].bytes);
        families.extend(own.chunks(count as usize).map(<[_]>::to_vec));
    }
    let (homes, mut received) = (homes(graph, &families), FxHashMap::default());
    if homes.is_empty() {
        return;
    }
    *graph = Rebuild::run(graph, |pass, id| {
        let (Some(family), Some(own)) = (homes.get(&id), graph.access(id)) else {
            return Some(pass.copy(id));
        };
        let (at, bits) = (family.iter().position(|&it| graph[it].node == id)?, graph.width(id) - 1);
        let (whole, moved) =
            (Access { bytes: graph[own.object].size, ..pass.access(own) }, pass.new.constant(1, 1));
        if bits > 0 {
            let all = *received
                .entry(family[0])
                .or_insert_with(|| pass.new.add_access(whole, 1 + bits * family.len() as u32));
            let item = pass.new.slice(all, 1 + at as u32 * bits, bits);
            return Some(pass.new.concat(&[moved, item]));
        }
        if at == family.len() - 1 {
            let items: Vec<_> =
                family.iter().filter_map(|&it| graph[it].request.data).map(|it| pass.get(it)).collect();
            let request = Request { data: Some(pass.new.concat(&items)), ..whole.request };
            pass.new.add_access(Access { request, ..whole }, 1);
        }
        Some(moved)
    });
    graph.remarks.insert(Remark::JoinedTransfers);
}
