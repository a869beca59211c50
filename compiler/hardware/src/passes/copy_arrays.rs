//! Gives a loop's iterations the copies of the arrays that it declares, in turn. One iteration can then fill its
//! copy while the one before still reads its own.

use cranelift_entity::SecondaryMap;
use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;

use crate::bits::index_bits;
use crate::graph::{Graph, Kind, NodeId, ObjectId, Rebuild};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let copies = |object: ObjectId| graph.choices.memory(object).private_copies;
    if graph.objects.keys().all(|it| copies(it).is_none()) {
        return;
    }
    let mut turns = SecondaryMap::<_, Option<NodeId>>::new();
    *graph = Rebuild::run(graph, |pass, id| {
        let Some((old, count)) = graph.access(id).and_then(|it| Some((it, copies(it.object)?))) else {
            let (copy, scope) = (pass.copy(id), graph[id].scope);
            let declared = graph
                .objects
                .keys()
                .filter(|&it| graph[id].kind == Kind::First && graph[it].scope == Some(scope));
            if let Some(most) = declared.filter_map(copies).max() {
                let turn = pass.new.add_register(most.ilog2());
                let next = pass.new.plus(turn, 1);
                pass.new.add_next(turn, next);
                turns[scope] = Some(turn);
            }
            return Some(copy);
        };
        let (mut access, turn, new) = (pass.access(old), turns[graph[old.object].scope?]?, &mut pass.new);
        let (address, index_bits) = (access.request.address, index_bits(graph.words_in_bank(old.object)));
        let part_bits = new.width(address) - index_bits;
        let mut parts = Vec::from_iter((part_bits > 0).then(|| new.slice(address, 0, part_bits)));
        parts.extend([new.resize(turn, count.ilog2()), new.slice(address, part_bits, index_bits)]);
        access.request.address = new.concat(&parts);
        Some(new.add_access(access, graph.width(id)))
    });
    graph.remarks.insert(Remark::PrivateCopies);
}
