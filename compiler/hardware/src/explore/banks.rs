//! Splits arrays into memories with ports of their own, as `numbanks` and `xcl_array_partition` ask, or lanes need.

use gatecl_ir::Banks;

use crate::bits::alignment_of;
use crate::graph::{Access, Graph, ObjectId, Storage};
use crate::passes::lay_out::wanted_word;

/// An access whose bank is not known is built once for each. An array that would then have more
/// than this many for each lane stays whole.
const MOST_ROUTES: u64 = 512;

pub fn choose(graph: &mut Graph) {
    for object in graph.objects.keys() {
        if let Some(banks) = granted(graph, object).or_else(|| for_unaligned_rows(graph, object)) {
            graph.choices.memory_mut(object).banks = Some(banks);
        }
    }
}

/// A row of lanes that may lie across two words needs both at once.
fn for_unaligned_rows(graph: &Graph, id: ObjectId) -> Option<Banks> {
    graph.choices.memory(id).wide_words.then_some(())?;
    let accesses = || graph.accesses.values().filter(|it| it.object == id);
    let word = accesses().map(|it| wanted_word(graph, it)).max()?;
    let is_unaligned =
        |it: &Access| it.mask_grain.is_some() && it.bytes.next_power_of_two() > graph.alignment(it);
    accesses().any(is_unaligned).then_some(Banks { count: 2, stride: word })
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
    (banks.count > 1
        && accesses().map(routes).sum::<u64>() <= MOST_ROUTES * u64::from(graph.choices.lanes())
        && !accesses().any(is_torn))
    .then_some(banks)
}
