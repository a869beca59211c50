//! Which of a loop's accesses have their addresses compared, so that iterations wait only where they really meet.

use std::collections::BTreeMap;

use gatecl_boards::Memory;

use super::Allowance;
use crate::estimate::cycles_under;
use crate::graph::{Access, Choices, Comparison, Graph, Stride, Unit, Wait};
use crate::lower::Lowered;
use crate::schedule::between_accesses;

/// The iterations that are remembered beyond the cycles that an access takes, and at most.
const MARGIN: u32 = 6;
const LONGEST_WINDOW: u32 = 128;
/// An iteration that holds a loop takes many cycles.
const LONGEST_OUTER_WINDOW: u32 = 48;
/// The LUTs that compare one access with one that is remembered, if they lie within words and if they are rows.
const WORDS: u32 = 10;
const ROWS: u32 = 40;

#[derive(Default)]
struct Need {
    window: u32,
    /// For each bank, the LUTs that one place in the window takes.
    luts: BTreeMap<u32, u32>,
    /// It is better left to a cache.
    is_scattered: bool,
}

pub fn choose(
    lowered @ Lowered { graph, schedule }: &Lowered,
    bus: &Memory,
    allowance: Allowance,
    choices: &mut Choices,
) {
    let (mut needs, mut costly) = (BTreeMap::<_, Need>::new(), Vec::new());
    for later in graph.accesses.values() {
        let scope = graph.scope_of(later);
        for carried in later
            .dependences
            .carried
            .iter()
            .filter(|it| it.wait == Wait::Comparable && graph[it.scope].pragmas.concurrency != Some(1))
        {
            for earlier in carried.on.iter().map(|&it| &graph[it]) {
                let cycles = |scope| {
                    let lock = between_accesses(graph, schedule, scope, earlier.node, later.node);
                    lock.map_or(0, |it| cycles_under(lowered, bus, scope, &it))
                };
                let key = (later.object, scope, (earlier.writes(), later.writes()));
                let need = needs.entry(key).or_default();
                costly.extend((cycles(carried.scope) > carried.distance).then_some(key));
                need.window = need.window.max(cycles(scope));
                *need.luts.entry(later.bank).or_default() +=
                    if later.bytes > later.align { ROWS } else { WORDS };
                need.is_scattered |= carried.scope == scope && is_scattered(graph, earlier, later);
            }
        }
    }
    needs.retain(|key, need| costly.contains(key) && !need.is_scattered);
    let mut room = allowance.luts / 4;
    for ((object, scope, writes), Need { window, luts, .. }) in needs {
        let longest = if graph.is_innermost(scope) { LONGEST_WINDOW } else { LONGEST_OUTER_WINDOW };
        let window = if window == 0 { 0 } else { (window + MARGIN).min(longest) };
        if let Some(left) = room.checked_sub(window * luts.into_values().max().unwrap_or(0)) {
            choices.memory_mut(object).compared.push(Comparison { scope, writes, window });
            room = left;
        }
    }
}

/// Whether an innermost loop reads back from the bus what it has written anywhere. That would meet often, at a high price.
fn is_scattered(graph: &Graph, store: &Access, load: &Access) -> bool {
    let scope = graph.scope_of(load);
    let is_irregular = |it: &Access| *graph.stride(it, scope) == Stride::Irregular;
    let may_be_resident = store.unit == Unit::Storer && graph.is_innermost(scope) && !graph.shares_memory();
    may_be_resident && !load.writes() && is_irregular(store) && store.source.promises.0.is_empty()
}
