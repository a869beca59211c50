//! Splits arrays into memories with ports of their own: as `numbanks` and `xcl_array_partition` ask, as lanes need, or
//! so that an iteration's accesses need not take turns.

use std::collections::BTreeMap;

use gatecl_ir::Banks;
use rustc_hash::FxHashMap;

use super::Allowance;
use super::memories::blocks;
use crate::analysis::LowBits;
use crate::bits::alignment_of;
use crate::graph::{Access, Graph, ObjectId, ScopeId, Storage, TOP};
use crate::passes::lay_out::{piece_bytes, wanted_word, widest_piece};
use crate::passes::route::WIDEST_ROTATOR;

/// An access whose bank is not known is built once for each. An array has no more than this many for each lane.
const MOST_ROUTES: u32 = 2048;
/// For an array that the source does not split.
const MOST_BANKS: u32 = 64;
const MOST_PIECES: u32 = 512;
const MOST_COPIES: u32 = 8;

pub fn choose(graph: &mut Graph, allowance: Allowance) {
    let mut low_bits = LowBits::new(graph);
    let of_object = |object: ObjectId| {
        let accesses: Vec<&Access> = graph.accesses.values().filter(|it| it.object == object).collect();
        let mut array = Array { graph, object, accesses, low_bits: &mut low_bits, allowance };
        let banks = array.granted().or_else(|| array.for_unaligned_rows()).or_else(|| array.unasked())?;
        Some((object, banks))
    };
    let is_written = |it: &ObjectId| graph[*it].is_array() || graph[*it].storage == Storage::LocalArgument;
    for (object, banks) in graph.objects.keys().filter(is_written).filter_map(of_object).collect::<Vec<_>>() {
        graph.choices.memory_mut(object).banks = banks;
    }
}

struct Array<'a, 'g> {
    graph: &'g Graph,
    object: ObjectId,
    accesses: Vec<&'g Access>,
    low_bits: &'a mut LowBits<'g>,
    allowance: Allowance,
}

/// What a way to split an array comes to.
#[derive(Default)]
struct Use {
    /// The accesses that `route` would make.
    routes: u32,
    /// For each scope's loads and its stores, the most that could be in each bank at once.
    crowds: BTreeMap<(ScopeId, bool), FxHashMap<u32, u32>>,
}

impl Array<'_, '_> {
    /// A row of lanes that may lie across two words needs both at once.
    fn for_unaligned_rows(&self) -> Option<Vec<Banks>> {
        let graph = self.graph;
        graph.choices.memory(self.object).wide_words.then_some(())?;
        let word = self.accesses.iter().map(|it| wanted_word(graph, it)).max()?;
        let is_unaligned =
            |it: &&Access| it.mask_grain.is_some() && it.bytes.next_power_of_two() > graph.alignment(it);
        self.accesses.iter().any(is_unaligned).then(|| vec![Banks { count: 2, stride: word }])
    }

    /// As many of the dimensions that the source names as can be built, from the innermost.
    fn granted(&mut self) -> Option<Vec<Banks>> {
        let (object, lanes) = (&self.graph[self.object], self.graph.choices.lanes());
        let cut = object
            .partition
            .iter()
            .map(|it| Banks { count: it.count.min(object.size.div_ceil(it.stride)), ..*it });
        let asked: Vec<Banks> = cut.filter(|it| it.count > 1).collect();
        let is_torn = |it: &&Access| it.is_atomic() && alignment_of(asked[0].stride, it.bytes) < it.bytes;
        if asked.is_empty() || self.accesses.iter().any(is_torn) {
            return None;
        }
        let mut ways = (1..=asked.len()).rev().map(|count| joined(&asked[..count]));
        ways.find(|it| self.use_of(it, MOST_ROUTES * lanes).is_some())
    }

    /// The fewest banks that leave the least waiting.
    fn unasked(&mut self) -> Option<Vec<Banks>> {
        let (graph, chosen) = (self.graph, self.graph.choices.memory(self.object));
        let is_plain = |it: &&Access| !it.is_atomic() && it.share.is_none();
        if !graph[self.object].is_array()
            || chosen.wide_words
            || chosen.crossbar.is_some()
            || !self.accesses.iter().all(is_plain)
        {
            return None;
        }
        let (whole, least) = self.cycles(&[])?;
        let smallest =
            self.accesses.iter().map(|it| widest_piece(graph, it, &[])).min().filter(|_| whole > least)?;
        let (size, mut best) = (graph[self.object].size, (whole, None));
        for count in (1..=MOST_BANKS.ilog2()).map(|it| 1 << it) {
            for stride in
                (smallest.ilog2()..size.ilog2() + 1).map(|it| 1 << it).filter(|it| it * count < 2 * size)
            {
                let banks = vec![Banks { count, stride }];
                if let Some((cycles, _)) = self.cycles(&banks).filter(|it| it.0 < best.0) {
                    best = (cycles, Some(banks));
                }
            }
            if best.0 == least {
                break;
            }
        }
        best.1
    }

    /// The cycles that an iteration of each loop takes at the ports, with the inner loops counted more, and the same
    /// for one cycle each.
    fn cycles(&mut self, banks: &[Banks]) -> Option<(u64, u64)> {
        let (graph, word, count) = (self.graph, self.word(banks), banks.first().map_or(1, |it| it.count));
        let words = graph[self.object].size / (word * count) * graph.choices.slots.max(graph.choices.tickets);
        let each = blocks(word * 8, words) * count;
        let copies = (self.allowance.block_rams / 3)
            .checked_div(each)
            .map_or(MOST_COPIES, |it| it.clamp(1, MOST_COPIES));
        let crowds = self.use_of(banks, MOST_PIECES * 2)?.crowds;
        // A single work-item is outside its loops only once.
        let busy = crowds.into_iter().filter(|it| it.0.0 != TOP || !graph.header.task);
        Some(busy.fold((0, 0), |sums, ((scope, writes), crowd)| {
            let (weight, most) =
                (1 << (2 * graph[scope].depth.min(16)), crowd.into_values().max().unwrap_or(1));
            (sums.0 + weight * u64::from(if writes { most } else { most.div_ceil(copies) }), sums.1 + weight)
        }))
    }

    fn word(&self, banks: &[Banks]) -> u32 {
        self.accesses.iter().map(|it| widest_piece(self.graph, it, banks)).max().unwrap_or(1)
    }

    /// `None` if that takes more than so many routes.
    fn use_of(&mut self, banks: &[Banks], most_routes: u32) -> Option<Use> {
        let (graph, word, mut found) = (self.graph, self.word(banks), Use::default());
        // How often each place of a rotation is taken, and how many rotators that needs.
        let (mut taken, mut rotators) = (FxHashMap::default(), FxHashMap::default());
        for access in &self.accesses {
            let (place, mut start) = ((graph.scope_of(access), access.writes()), 0);
            while start < access.bytes {
                let piece = Access { source: access.source.moved_by(start.into()), ..Access::default() };
                let rotation = self.low_bits.rotation(access.offset(), start, banks);
                let is_served = rotation
                    .filter(|it| access.share.is_none() && it.places * word <= WIDEST_ROTATOR)
                    .is_some_and(|it| {
                        let (times, built) = (
                            taken.entry((place, it.clone())).or_insert(0),
                            rotators.entry((place, it.class)).or_insert(0),
                        );
                        *times += 1;
                        *times <= std::mem::replace(built, (*times).max(*built))
                    });
                let routes = if is_served { Vec::new() } else { piece.possible_banks(banks) };
                routes
                    .iter()
                    .for_each(|&bank| *found.crowds.entry(place).or_default().entry(bank).or_default() += 1);
                found.routes += routes.len() as u32;
                (found.routes <= most_routes).then_some(())?;
                start += piece_bytes(
                    access.action,
                    access.bytes - start,
                    alignment_of(start, graph.alignment(access)),
                    word,
                );
            }
        }
        Some(found)
    }
}

/// Dimensions that follow each other without a gap are split as one.
fn joined(splits: &[Banks]) -> Vec<Banks> {
    let mut all = splits.to_vec();
    all.dedup_by(|outer, inner| {
        let follows = outer.stride == inner.stride * inner.count;
        inner.count *= if follows { outer.count } else { 1 };
        follows
    });
    all
}
