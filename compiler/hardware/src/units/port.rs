//! A port that several sites share, for stores, loads and atomics on words.
//!
//! A request takes two cycles, and one can start in each: the word is read, then changed and written.

use gatecl_ir::Atomic;
use gatecl_netlist::{Signal, named};

use super::parts::{Arbiter, Write, addressed, merge, select, spread};
use super::{Requests, Site};
use crate::bits::index_bits;
use crate::graph::Action;

pub struct Port<'s, 'c> {
    sites: &'s [Site<'c>],
    word_bytes: u32,
    clear: Signal<'c>,
    /// A request waits to start.
    pub asked: Signal<'c>,
    /// A request starts, at this word.
    pub starts: Signal<'c>,
    pub starting_address: Signal<'c>,
    /// Of the request that started last.
    pub address: Signal<'c>,
    site: Signal<'c>,
    mask: Signal<'c>,
    data: Signal<'c>,
    expected: Signal<'c>,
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

        let writers = sites.iter().filter(|site| site.access.writes());
        let lane_bytes = writers.map(|site| site.access.bytes).min().unwrap_or(word_bytes);
        let decode = |(site, queue): (&Site<'c>, &Requests<'c>)| {
            let (address, parts) = (queue.oldest.address, word_bytes / site.access.bytes);
            let [data, expected] = [queue.oldest.data, queue.oldest.expected]
                .map(|it| it.map_or(circuit.constant(word_bytes * 8, 0), |it| it.replicate(parts)));
            if !site.access.writes() {
                return [address, circuit.constant(word_bytes / lane_bytes, 0), data, expected];
            }
            let one = circuit.constant(parts, 1);
            let part = if parts == 1 { one } else { one.shift_left(address.slice(0, parts.ilog2())) };
            [address.above(parts.ilog2()), spread(part, site.access.bytes / lane_bytes), data, expected]
        };
        let decoded: Vec<_> = sites.iter().zip(&queues).map(decode).collect();
        let chosen = |at: usize| select(turn.index, &decoded.iter().map(|it| it[at]).collect::<Vec<_>>());
        let [address, mask, data, expected] = [0, 1, 2, 3].map(|at| chosen(at).held(turn.granted));
        let site = turn.index.resize(index_bits(sites.len() as u32)).held(turn.granted);
        named!(address, mask, data, expected, site, turn.granted);
        Port {
            sites,
            word_bytes,
            clear,
            asked: circuit.any(queues.iter().map(|it| it.not_empty)),
            starts: turn.granted,
            starting_address: chosen(0),
            address,
            site,
            mask,
            data,
            expected,
        }
    }

    pub fn reads(&self) -> bool {
        self.sites.iter().any(|site| site.result.is_some())
    }

    /// Ends the request when `ends` holds, given the word that was read. Its answer shows while
    /// `may_answer` holds.
    pub fn finish(&self, ends: Signal<'c>, read: Signal<'c>, may_answer: Signal<'c>) -> Write<'c> {
        let circuit = ends.circuit;
        let data = circuit.wire(self.word_bytes * 8);
        let write = Write { address: self.address, enable: ends.mux(self.mask, self.mask.like(0)), data };
        // The request just before wrote at the edge at which this one read.
        let same_word = self.address.held(ends).equals(self.address);
        let missed = write.enable.delayed(self.clear);
        let old = merge(same_word.mux(missed, missed.like(0)), data.held(ends), read);

        let new = |site: &Site<'c>| match site.access.action {
            Action::Atomic { op } => {
                let bits = site.access.bytes * 8;
                let each = |at: u32| {
                    let [old, operand, expected] =
                        [old, self.data, self.expected].map(|it| it.slice(at * bits, bits));
                    atomic(op, old, operand, expected)
                };
                circuit.concat(&(0..data.width() / bits).map(each).collect::<Vec<_>>())
            }
            _ => self.data,
        };
        data.drive(select(self.site, &self.sites.iter().map(new).collect::<Vec<_>>()));
        for (site, mine) in self.sites.iter().zip(addressed(ends, self.site, self.sites.len())) {
            let answers = site.answers(
                &format!("{}_answers", site.name),
                mine,
                &Vec::from_iter(site.result.map(|_| old)),
                self.clear,
            );
            site.answered.drive(answers.not_empty & may_answer);
            site.result.into_iter().for_each(|result| result.drive(answers.head[0]));
        }
        named!(same_word, missed, old);
        write
    }
}

fn atomic<'c>(op: Atomic, old: Signal<'c>, operand: Signal<'c>, expected: Signal<'c>) -> Signal<'c> {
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
