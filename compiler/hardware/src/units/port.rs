//! A port that several sites share, for stores, loads and atomics on words.
//!
//! A request takes two cycles, and one can start in each: the word is read, then changed and written. Where the
//! change is arithmetic, the word spends a cycle in a register in between.

use gatecl_ir::Atomic;
use gatecl_netlist::{Signal, balanced, named};

use super::parts::{Arbiter, Write, addressed, merge, select, spread};
use super::{Requests, Site};
use crate::bits::index_bits;
use crate::graph::{Access, Action, Request};

/// A request that has started.
#[derive(Clone, Copy)]
pub struct Started<'c> {
    /// Of its word.
    pub address: Signal<'c>,
    site: Signal<'c>,
    mask: Signal<'c>,
    data: Signal<'c>,
    expected: Signal<'c>,
}

impl<'c> Started<'c> {
    /// In registers, which take it when `enable` holds.
    pub fn held(self, name: &str, enable: Signal<'c>) -> Self {
        let held = |part: &str, signal: Signal<'c>| signal.held(enable).named(&format!("{name}_{part}"));
        Started {
            address: held("address", self.address),
            site: held("site", self.site),
            mask: held("mask", self.mask),
            data: held("data", self.data),
            expected: held("expected", self.expected),
        }
    }
}

pub struct Port<'s, 'c> {
    sites: &'s [Site<'c>],
    clear: Signal<'c>,
    /// A request waits to start.
    pub asked: Signal<'c>,
    pub starts: Signal<'c>,
    pub starting: Started<'c>,
    /// What the request that ends in this cycle does to the memory.
    pub write: Write<'c>,
    /// While this holds, nothing can pass a request that has started, so a store is answered at once.
    pub is_only_way: Signal<'c>,
}

impl<'s, 'c> Port<'s, 'c> {
    /// A request starts only while `open` holds.
    pub fn new(sites: &'s [Site<'c>], word_bytes: u32, open: Signal<'c>, clear: Signal<'c>) -> Self {
        let circuit = open.circuit;
        sites.iter().for_each(|site| site.name_signals(&format!("{}_", site.name)));
        let queues: Vec<Requests> =
            sites.iter().map(|site| site.requests(&format!("{}_requests", site.name), clear)).collect();
        let turn = Arbiter::new(&queues.iter().map(|it| it.not_empty).collect::<Vec<_>>(), open, clear);
        queues.iter().zip(&turn.grants).for_each(|(queue, &grant)| queue.pop.drive(grant));

        let lane_bytes = lane_bytes(sites.iter().map(|it| &*it.access), word_bytes);
        let decode = |(site, queue): (&Site<'c>, &Requests<'c>)| {
            in_word(&site.access, queue.oldest, word_bytes, lane_bytes)
        };
        let decoded: Vec<_> = sites.iter().zip(&queues).map(decode).collect();
        let chosen = |at: usize| select(turn.index, &decoded.iter().map(|it| it[at]).collect::<Vec<_>>());
        let [address, mask, data, expected] = [0, 1, 2, 3].map(chosen);
        let site = turn.index.resize(index_bits(sites.len() as u32));
        let [written, enable, new] = [address, mask, data].map(|it| circuit.wire(it.width()));
        named!(turn.granted);
        Port {
            sites,
            clear,
            asked: circuit.any(queues.iter().map(|it| it.not_empty)),
            starts: turn.granted,
            starting: Started { address, site, mask, data, expected },
            write: Write { address: written, enable, data: new },
            is_only_way: circuit.bit(false),
        }
    }

    pub fn reads(&self) -> bool {
        self.sites.iter().any(|site| site.result.is_some())
    }

    /// Whether some change takes too long to follow a RAM's output in its cycle.
    pub fn computes(&self) -> bool {
        use Atomic::{And, Exchange, Or, Xor};
        let is_quick = |op| matches!(op, And | Or | Xor | Exchange);
        self.sites.iter().any(|site| matches!(site.access.action, Action::Atomic { op } if !is_quick(op)))
    }

    /// The word that was read from `address` at the last edge, with what was written at that edge.
    pub fn up_to_date(&self, address: Signal<'c>, read: Signal<'c>) -> Signal<'c> {
        let Write { address: written, enable, data } = self.write;
        let writes = !enable.is(0);
        let last = Write {
            address: written.held(writes),
            enable: enable.delayed(self.clear),
            data: data.held(writes),
        };
        with_write(last, address, read)
    }

    /// The same a cycle later, with the write of this cycle too.
    pub fn registered(&self, address: Signal<'c>, read: Signal<'c>, enable: Signal<'c>) -> Signal<'c> {
        with_write(self.write, address, self.up_to_date(address, read)).held(enable)
    }

    /// Ends the request when `ends` holds, given the word that it finds. Its answer shows while `may_answer` holds.
    pub fn finish(&self, request: Started<'c>, old: Signal<'c>, ends: Signal<'c>, may_answer: Signal<'c>) {
        let circuit = ends.circuit;
        let new = |site: &Site<'c>| match site.access.action {
            action @ Action::Atomic { .. } => {
                let bits = site.access.bytes * 8;
                let each = |at: u32| {
                    let [old, operand, expected] =
                        [old, request.data, request.expected].map(|it| it.slice(at * bits, bits));
                    changed(action, old, operand, expected)
                };
                circuit.concat(&(0..old.width() / bits).map(each).collect::<Vec<_>>())
            }
            _ => request.data,
        };
        self.write.address.drive(request.address);
        self.write.enable.drive(ends.mux(request.mask, request.mask.like(0)));
        self.write.data.drive(select(request.site, &self.sites.iter().map(new).collect::<Vec<_>>()));
        let [starting, ending] = [(self.starts, self.starting), (ends, request)]
            .map(|(now, it)| addressed(now, it.site, self.sites.len()));
        for ((site, starts), ends) in self.sites.iter().zip(starting).zip(ending) {
            let mine = if site.result.is_none() { self.is_only_way.mux(starts, ends) } else { ends };
            let answers = site.answers(
                &format!("{}_answers", site.name),
                mine,
                &Vec::from_iter(site.result.map(|_| old)),
                self.clear,
            );
            site.answered.drive(answers.not_empty & may_answer);
            site.result.into_iter().for_each(|result| result.drive(answers.head[0]));
        }
        named!(old, ends);
    }
}

/// The bytes of a word that have an enable of their own.
fn lane_bytes<'a>(accesses: impl Iterator<Item = &'a Access>, word_bytes: u32) -> u32 {
    accesses.filter(|it| it.writes()).map(|it| it.mask_grain.unwrap_or(it.bytes)).min().unwrap_or(word_bytes)
}

/// A request's word, the lanes of it that change, and its data and expected value in all of those.
fn in_word<'c>(
    access: &Access,
    request: Request<Signal<'c>>,
    word_bytes: u32,
    lane_bytes: u32,
) -> [Signal<'c>; 4] {
    let (address, circuit, parts) = (request.address, request.address.circuit, word_bytes / access.bytes);
    let [data, expected] = [request.data, request.expected]
        .map(|it| it.map_or(circuit.constant(word_bytes * 8, 0), |it| it.replicate(parts)));
    if !access.writes() {
        return [address, circuit.constant(word_bytes / lane_bytes, 0), data, expected];
    }
    if let Some((mask, grain)) = request.mask.zip(access.mask_grain) {
        return [address, spread(mask, grain / lane_bytes), data, expected];
    }
    let one = circuit.constant(parts, 1);
    let part = if parts == 1 { one } else { one.shift_left(address.slice(0, parts.ilog2())) };
    [address.above(parts.ilog2()), spread(part, access.bytes / lane_bytes), data, expected]
}

/// The write of stores that are never enabled in the same cycle.
pub fn one_of<'c>(
    stores: &[(&Access, Request<Signal<'c>>, Signal<'c>)],
    word_bytes: u32,
) -> Option<Write<'c>> {
    let lane_bytes = lane_bytes(stores.iter().map(|it| it.0), word_bytes);
    let write = |&(access, request, is_enabled): &(&Access, _, Signal<'c>)| {
        let [address, mask, data, _] = in_word(access, request, word_bytes, lane_bytes);
        (is_enabled, Write { address, enable: is_enabled.mux(mask, mask.like(0)), data })
    };
    let either = |(is_a, a): (Signal<'c>, Write<'c>), (is_b, b): (Signal<'c>, Write<'c>)| {
        (
            is_a | is_b,
            Write {
                address: is_a.mux(a.address, b.address),
                enable: a.enable | b.enable,
                data: is_a.mux(a.data, b.data),
            },
        )
    };
    balanced(stores.iter().map(write), either).map(|it| it.1)
}

/// What a word at `address` is after the write.
pub fn with_write<'c>(write: Write<'c>, address: Signal<'c>, word: Signal<'c>) -> Signal<'c> {
    merge(write.address.equals(address).mux(write.enable, write.enable.like(0)), write.data, word)
}

/// What an access writes.
pub fn changed<'c>(action: Action, old: Signal<'c>, operand: Signal<'c>, expected: Signal<'c>) -> Signal<'c> {
    let Action::Atomic { op } = action else { return operand };
    match op {
        Atomic::Add => old + operand,
        Atomic::Sub => old - operand,
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::UMin => old.below(operand).mux(old, operand),
        Atomic::UMax => old.below(operand).mux(operand, old),
        Atomic::SMin => old.signed_below(operand).mux(old, operand),
        Atomic::SMax => old.signed_below(operand).mux(operand, old),
        Atomic::Exchange => operand,
        Atomic::CompareExchange => old.equals(expected).mux(operand, old),
    }
}
