//! One cache for all loads from a buffer, in banks that each take a request in every cycle.
//!
//! ```text
//! each site ─► switch ─► each bank: a loader ─► a queue for each site ─► in the order in which it asked ─► its answer
//! ```
//!
//! A bank never waits for a site, as those queues have room for all that a site can have asked for.

use gatecl_netlist::{Op, Signal, later};

use super::parts::{Step, addressed, level, select};
use super::switch::Switch;
use super::{Environment, Site};
use crate::bits::{bits_for, index_bits};
use crate::graph::{Access, Request};

/// The requests in flight at a bank.
pub const DEPTH: u32 = 64;

/// Gives each bank's site, for a loader to serve. The sites' loads have one size, and each lies in one beat.
pub fn build<'c>(env: &Environment<'c>, sites: &[Site<'c>], banks: u32) -> Vec<Site<'c>> {
    let (circuit, clear, first, count) = (env.circuit, env.clear, &sites[0], sites.len() as u32);
    let _inside = circuit.instance("banked_cache", &format!("{}_banks", first.name));
    let open: Vec<_> = (0..banks).map(|_| circuit.wire(1)).collect();
    let split =
        |address: Signal<'c>| (address.slice(env.memory.beat_bytes().ilog2(), banks.ilog2()), address);
    let Switch { offers, granted, asking } = Switch::new(sites, split, &open, clear);
    let addresses =
        circuit.concat(&offers.iter().rev().map(|it| later(it.request.address, 1)).collect::<Vec<_>>());

    let mut access = Access { align: first.access.bytes, ..(*first.access).clone() };
    access.dependences.invalidations =
        sites.iter().flat_map(|it| it.access.dependences.invalidations.clone()).collect();
    let (access, mut returns) = (std::rc::Rc::new(access), vec![Vec::new(); sites.len()]);
    let bank = |(number, (asking, open)): (usize, (Signal<'c>, Signal<'c>))| {
        let asked = !asking.is(0);
        let (request, answered) = (asked.delayed(clear), circuit.wire(1));
        let site =
            circuit.op(Op::LeadingZeros, bits_for(count), &[later(asking, 1)]).resize(index_bits(count));
        let width = addresses.width() / count;
        let (address, result) = (addresses.extract(site, width, width), circuit.wire(access.bytes * 8));
        // Two requests may be on their way when it closes.
        let unanswered = level(DEPTH, &[request], &[answered], clear);
        open.drive(unanswered.below(unanswered.like((DEPTH - 4).into())).delayed(clear));
        let askers = circuit.fifo(&format!("askers{number}"), DEPTH, request, &[site], clear);
        askers.pop.drive(answered);
        let pushes = addressed(answered, askers.head[0], sites.len()).into_iter().rev();
        for ((own, push), site) in returns.iter_mut().zip(pushes).zip(sites) {
            own.push(circuit.fifo(&format!("returns{number}"), site.depth, push, &[result], clear));
        }
        let (name, operands) = (format!("{}_bank{number}", first.name), Request::at(address));
        Site {
            name,
            access: access.clone(),
            depth: DEPTH,
            request,
            operands,
            answered,
            result: Some(result),
            taken: answered,
        }
    };
    let units = asking.into_iter().zip(open).enumerate().map(bank).collect();

    for (((at, site), offer), returns) in (0..).zip(sites).zip(&offers).zip(returns) {
        let order = circuit.fifo(
            &format!("order{at}"),
            site.depth,
            granted.at(at).delayed(clear),
            &[later(offer.bank, 1)],
            clear,
        );
        let (answer, bank) = (Step::new(&format!("answer{at}"), clear), order.head[0]);
        let is_back = select(bank, &returns.iter().map(|it| it.not_empty).collect::<Vec<_>>());
        answer.enter.drive(order.not_empty & is_back & answer.open);
        order.pop.drive(answer.enter);
        returns
            .iter()
            .zip(addressed(answer.enter, bank, returns.len()))
            .for_each(|(it, pop)| it.pop.drive(pop));
        answer.leave.drive(site.taken);
        site.answered.drive(answer.occupied);
        let word = select(bank, &returns.iter().map(|it| it.head[0]).collect::<Vec<_>>());
        site.result.expect("a load has a result").drive(word.held(answer.enter));
    }
    units
}
