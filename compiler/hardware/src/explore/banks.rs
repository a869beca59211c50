//! Splits arrays into memories with ports of their own, as `numbanks` and `xcl_array_partition` ask.

use gatecl_ir::Banks;

use crate::bits::alignment_of;
use crate::graph::{Access, Graph, ObjectId, Storage};

/// An access whose bank is not known is built once for each. An array that would then have more
/// than this many stays whole.
const MOST_ROUTES: u64 = 512;

pub fn choose(graph: &mut Graph) {
    for object in graph.objects.keys() {
        if let Some(banks) = granted(graph, object) {
            graph.choices.memory_mut(object).banks = Some(banks);
        }
    }
}

fn granted(graph: &Graph, id: ObjectId) -> Option<Banks> {
    let object = &graph[id];
    let Banks { count, stride } =
        object.partition.filter(|_| matches!(object.storage, Storage::Local | Storage::Private))?;
    let banks = Banks { count: count.min(object.size.div_ceil(stride)), stride };
    let accesses = || graph.accesses.values().filter(|it| it.object == id);
    let routes = |access: &Access| {
        let each = if access.fixed_bank(banks).is_some() { 1 } else { banks.count };
        u64::from(each) * u64::from(access.bytes.div_ceil(stride))
    };
    let is_torn = |it: &Access| it.is_atomic() && alignment_of(stride, it.bytes) < it.bytes;
    (banks.count > 1 && accesses().map(routes).sum::<u64>() <= MOST_ROUTES && !accesses().any(is_torn))
        .then_some(banks)
}
