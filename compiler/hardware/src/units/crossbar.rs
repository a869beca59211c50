//! An array whose words are spread over banks, which every lane's accesses reach through a crossbar.
//!
//! ```text
//! each site: switch ─► granted ─► ... as many cycles ... ─► its bank's word ─► answers
//! each bank: the site that it has granted ─► its operands ─► read ─► the old word ─► changed and written
//! ```
//!
//! All banks take equally long, so a site's answers keep their order.

use gatecl_netlist::{Op, Signal, later};

use super::Site;
use super::parts::{Memory, Write, hashed, select};
use super::port::{changed, with_write};
use super::switch::Switch;
use crate::bits::{bits_for, index_bits};
use crate::graph::{Action, Request};

/// From a request's grant to the cycle in which its bank holds the old word.
const LATENCY: u32 = 4;
/// Up to this many different values are chosen among one by one.
const FEW: usize = 3;

fn stride(width: u32) -> u32 {
    width.next_power_of_two().max(8)
}

/// One operand of all sites, a cycle after they offered it.
enum Operand<'c> {
    /// Each value, with the sites that have it.
    Few(Vec<(Signal<'c>, Signal<'c>)>),
    /// From the last site to the first, and the bits of one. Each starts at a byte, which costs nothing and simulates faster.
    Many(Signal<'c>, u32),
}

impl<'c> Operand<'c> {
    fn new(values: &[Option<Signal<'c>>], otherwise: Signal<'c>) -> Self {
        let (circuit, mut distinct) = (otherwise.circuit, Vec::<(Signal, u128)>::new());
        for (at, value) in values.iter().rev().enumerate().filter_map(|(at, it)| Some((at, (*it)?))) {
            match distinct.iter_mut().find(|it| it.0.net == value.net) {
                Some(known) => known.1 |= 1 << at,
                None => distinct.push((value, 1 << at)),
            }
        }
        distinct.extend(distinct.is_empty().then_some((otherwise, 0)));
        let count = values.len() as u32;
        match distinct.len() {
            ..=FEW => Operand::Few(
                distinct
                    .iter()
                    .map(|it| {
                        (
                            if it.0.as_constant().is_some() { it.0 } else { later(it.0, 1) },
                            circuit.constant(count, it.1),
                        )
                    })
                    .collect(),
            ),
            _ => {
                let width = distinct[0].0.width();
                let each = values.iter().rev().map(|it| it.unwrap_or(distinct[0].0).resize(stride(width)));
                let all =
                    circuit.concat(&each.collect::<Vec<_>>()).resize(stride(width) << index_bits(count));
                Operand::Many(later(all, 1), width)
            }
        }
    }

    /// That of a site, by its place from the last.
    fn of(&self, site: Signal<'c>) -> Signal<'c> {
        match self {
            Operand::Few(values) => {
                values[1..].iter().fold(values[0].0, |rest, it| it.1.extract(site, 1, 1).mux(it.0, rest))
            }
            &Operand::Many(all, width) => all.extract(site, stride(width), width),
        }
    }
}

/// Each site's access is to one whole word, of the `words` that the array has.
pub fn build<'c>(sites: &[Site<'c>], banks: u32, words: u32, clear: Signal<'c>) {
    let (circuit, bank_bits, count) = (clear.circuit, banks.ilog2(), sites.len() as u32);
    let (width, depth) = (sites[0].access.bytes * 8, words.div_ceil(banks));
    let split = |address: Signal<'c>| {
        let address = address.resize(bank_bits + index_bits(depth));
        (hashed(address, bank_bits), address.above(bank_bits))
    };
    let Switch { offers, granted, asking } =
        Switch::new(sites, split, &vec![circuit.bit(true); banks as usize], clear);
    let operands = |part: fn(&Request<Signal<'c>>) -> Option<Signal<'c>>| {
        offers.iter().map(|it| part(&it.request)).collect::<Vec<_>>()
    };
    let mut actions: Vec<Action> = Vec::new();
    sites.iter().for_each(|it| actions.extend(Some(it.access.action).filter(|it| !actions.contains(it))));
    let kind_bits = index_bits(actions.len() as u32);
    let kind_of = |site: &Site| actions.iter().take_while(|&&it| it != site.access.action).count();
    let kinds = sites.iter().map(|it| Some(circuit.constant(kind_bits, kind_of(it) as u128))).collect();
    let operands =
        [operands(|it| Some(it.address)), kinds, operands(|it| it.data), operands(|it| it.expected)];
    let operands = operands.map(|it| Operand::new(&it, circuit.constant(width, 0)));

    let bank = |(number, &asking): (usize, &Signal<'c>)| {
        let _inside = circuit.instance("bank", &format!("bank{number}"));
        let asking = later(asking, 1);
        let site = circuit.op(Op::LeadingZeros, bits_for(count), &[asking]).resize(index_bits(count));
        let reading = operands.each_ref().map(|it| later(it.of(site), 1));
        let read_row = later(reading[0], 1);
        let [row, kind, data, expected] = reading.map(|it| later(it, 2));
        let ends = later(!asking.is(0), 2).delayed(clear);

        let write = Write { address: row, enable: circuit.wire(1), data: circuit.wire(width) };
        let read = Memory::written("words", depth, write).read(reading[0], circuit.bit(true));
        let [address, enable, data_before] = [write.address, write.enable, write.data].map(|it| later(it, 1));
        let earlier = Write { address, enable, data: data_before };
        let old = later(with_write(write, read_row, with_write(earlier, read_row, read)), 1);
        let writes: Vec<_> = actions.iter().map(|&it| circuit.bit(it != Action::Load)).collect();
        write.enable.drive(ends & select(kind, &writes));
        write.data.drive(select(
            kind,
            &actions.iter().map(|&it| changed(it, old, data, expected)).collect::<Vec<_>>(),
        ));
        old.named("old")
    };
    let olds = circuit.concat(&asking.iter().enumerate().map(bank).collect::<Vec<_>>());

    let ending = (0..LATENCY).fold(granted, |it, _| it.delayed(clear));
    for ((at, site), offer) in (0..).zip(sites).zip(&offers) {
        let bank = later(offer.bank, LATENCY);
        let old = Vec::from_iter(site.result.map(|_| olds.extract(bank, width, width)));
        let answers = site.answers(&format!("answers{at}"), ending.at(at), &old, clear);
        site.answered.drive(answers.not_empty);
        site.result.into_iter().for_each(|result| result.drive(answers.head[0]));
    }
}
