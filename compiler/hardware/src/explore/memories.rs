//! Shares out block RAM: first as copies of on-chip memories, then as caches.

use std::cmp::Reverse;

use gatecl_boards::{BoardSpec, Memory};
use rustc_hash::FxHashSet;

use super::Allowance;
use crate::graph::{Access, Cache, Graph, ObjectId, Unit};
use crate::passes::bind::{self, SHALLOW};

const BLOCK_BITS: u64 = 32 * 1024;
const BLOCK_WIDTH: u32 = 72;
/// The depth at which block RAM is widest.
const DEEP: u32 = 512;
const URAM_DEPTH: u32 = 4096;
const MOST_COPIES: u32 = 32;

/// The block RAMs that a memory takes.
pub fn blocks(width: u32, depth: u32) -> u32 {
    if depth <= SHALLOW {
        return 0;
    }
    let by_size = (u64::from(width) * u64::from(depth)).div_ceil(BLOCK_BITS);
    width.div_ceil(BLOCK_WIDTH).max(by_size.min(1 << 20) as u32)
}

fn blocks_of_copy(graph: &Graph, object: ObjectId, depth: u32) -> u32 {
    blocks(graph[object].word_bytes.unwrap_or(0) * 8, depth)
}

/// Of a load's copy of a table, cut down to what it can reach.
fn blocks_of_window(graph: &Graph, load: &Access) -> Option<u32> {
    Some(blocks_of_copy(graph, load.object, load.pattern.reach.as_ref()?.len() as u32).max(1))
}

/// Of one copy's on-chip objects, in a graph that is bound.
pub fn blocks_of_objects(graph: &Graph) -> u32 {
    let of_bank =
        |((object, _), users): ((ObjectId, u32), Vec<_>)| match graph.choices.memory(object).windowed {
            true => users.iter().filter_map(|&it| blocks_of_window(graph, &graph[it])).sum(),
            false => bind::copies(graph, &users) * blocks_of_copy(graph, object, graph.bank_depth(object)),
        };
    bind::banks(graph).into_iter().map(of_bank).sum()
}

pub fn choose(graph: &mut Graph, board: &BoardSpec, allowance: Allowance) {
    choose_copies(graph, allowance.block_rams / 3);
    choose_banked_caches(graph, &board.memory, allowance.urams);
    bind::run(graph, board);
    // Barriers and queues need some of the rest.
    let unasked = if allowance.is_asked { 1 } else { graph.choices.copies };
    let left = (allowance.block_rams * 2 / 3 / unasked).saturating_sub(blocks_of_objects(graph));
    choose_caches(graph, &board.memory, (left / blocks_of_cache(&board.memory)).min(allowance.deep_caches));
}

/// No object takes more than `share`.
fn choose_copies(graph: &mut Graph, share: u32) {
    for ((object, _), users) in bind::banks(graph) {
        let each = blocks_of_copy(graph, object, graph.bank_depth(object)) * graph.bank_count(object);
        let lanes = graph.choices.lanes();
        let affordable = (share * lanes.min(2) / each.max(1)).clamp(1, MOST_COPIES * lanes);
        let loads = || users.iter().map(|&it| &graph[it]).filter(|it| !it.writes() && !it.takes_turns());
        let port_reads = users.iter().any(|&it| graph[it].is_atomic());
        if loads().count() + usize::from(port_reads) <= affordable as usize {
            continue;
        }
        let windows: Option<u32> = loads().map(|it| blocks_of_window(graph, it)).sum();
        let chosen = graph.choices.memory_mut(object);
        chosen.windowed = windows.is_some_and(|blocks| blocks <= share);
        chosen.most_copies = (!chosen.windowed).then_some(affordable);
    }
}

/// Gathers may go anywhere in their buffer, so their cache is as large as the URAM allows.
fn choose_banked_caches(graph: &mut Graph, bus: &Memory, mut urams: u32) {
    for chosen in graph.choices.memories.values_mut() {
        let Some(banks) = chosen.cache_banks else { continue };
        let left = urams.checked_sub(banks * (bus.data_bits.div_ceil(BLOCK_WIDTH) + 1));
        chosen.cache_lines = vec![left.map_or(DEEP, |_| URAM_DEPTH)];
        urams = left.unwrap_or(urams);
    }
}

/// With its tags.
pub fn blocks_of_cache(bus: &Memory) -> u32 {
    blocks(bus.data_bits, DEEP) + 1
}

pub fn deep_caches(Graph { choices, .. }: &Graph) -> u32 {
    let lines = choices
        .memories
        .values()
        .filter(|it| it.cache_banks.is_none())
        .flat_map(|it| &it.cache_lines)
        .chain([&choices.atomic_cache_lines]);
    lines.filter(|&&it| it == DEEP).count() as u32
}

/// Deep caches go to atomics first, and then to the loads of the innermost loops. A load that reaches only a few
/// lines gets twice as many, as half of a cache may be on its way.
fn choose_caches(graph: &mut Graph, bus: &Memory, mut deep_caches: u32) {
    if deep_caches > 0 && graph.accesses.values().any(|it| it.unit == Unit::Atomics) {
        graph.choices.atomic_cache_lines = DEEP;
        deep_caches -= 1;
    }
    let is_cached = |it: &&Access| {
        matches!(it.unit, Unit::Loader(Cache { tagged: true, .. }))
            && graph.choices.memory(it.object).cache_banks.is_none()
    };
    let mut shared = FxHashSet::default();
    let has_own_unit = |it: &&Access| it.turn_key().is_none_or(|key| shared.insert(key));
    let loads: Vec<&Access> = graph.accesses.values().filter(is_cached).filter(has_own_unit).collect();
    let needed = |load: &&Access| {
        let beats = load.pattern.span.map(|span| (span + load.bytes).div_ceil(bus.beat_bytes() as u32) + 1);
        beats.map_or(DEEP, |beats| (2 * beats).next_power_of_two())
    };
    let mut lines: Vec<u32> = loads.iter().map(|it| needed(it).min(SHALLOW)).collect();
    let mut by_need: Vec<usize> = (0..loads.len()).filter(|&it| needed(&loads[it]) > SHALLOW).collect();
    by_need.sort_by_key(|&it| Reverse(graph[graph.scope_of(loads[it])].depth));
    by_need.into_iter().take(deep_caches as usize).for_each(|it| lines[it] = DEEP);
    for (load, lines) in loads.into_iter().zip(lines) {
        graph.choices.memory_mut(load.object).cache_lines.push(lines);
    }
}
