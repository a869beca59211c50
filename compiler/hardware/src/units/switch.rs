//! Grants each bank to one of the sites that want it, in every cycle.
//!
//! ```text
//! each site: requests ─► queue ─► its offer ─► granted, unless a later site wants that bank too
//! ```
//!
//! A site that is not granted offers the same again, while the others go on to their next requests.

use gatecl_netlist::{Signal, balanced};

use super::Site;
use super::parts::{Step, select};
use crate::graph::Request;

pub struct Offer<'c> {
    pub bank: Signal<'c>,
    /// With the address that it has in its bank.
    pub request: Request<Signal<'c>>,
}

pub struct Switch<'c> {
    pub offers: Vec<Offer<'c>>,
    /// A bit for each site.
    pub granted: Signal<'c>,
    /// For each bank that is open, a bit for each site that wants it. The last of them is granted.
    pub asking: Vec<Signal<'c>>,
}

impl<'c> Switch<'c> {
    /// `split` gives an address's bank, and its address there. `open` has a signal for each bank.
    pub fn new(
        sites: &[Site<'c>],
        split: impl Fn(Signal<'c>) -> (Signal<'c>, Signal<'c>),
        open: &[Signal<'c>],
        clear: Signal<'c>,
    ) -> Self {
        let (circuit, count) = (clear.circuit, sites.len() as u32);
        let granted = circuit.wire(count).named("granted");
        let offer = |(at, site): (u32, &Site<'c>)| {
            let (queue, step) =
                (site.requests(&format!("requests{at}"), clear), Step::new(&format!("offer{at}"), clear));
            step.enter.drive(queue.not_empty & step.open);
            step.leave.drive(granted.at(at));
            queue.pop.drive(step.enter);
            let held = |it: Signal<'c>| if it.as_constant().is_some() { it } else { it.held(step.enter) };
            let (bank, address) = split(queue.oldest.address);
            let offer = Offer { bank: held(bank), request: Request { address, ..queue.oldest }.map(held) };
            (step.occupied & select(offer.bank, open), offer)
        };
        let (offered, offers): (Vec<_>, Vec<_>) = (0..).zip(sites).map(offer).unzip();
        let offered = circuit.concat(&offered);
        // Each has one bit of every site's bank.
        let plane = |bit: u32| circuit.concat(&offers.iter().map(|it| it.bank.at(bit)).collect::<Vec<_>>());
        let planes: Vec<_> = (0..open.len().ilog2()).map(plane).collect();
        let is_last = |(at, offer): (u32, &Offer<'c>)| {
            let differences =
                (0..).zip(&planes).map(|(bit, &plane)| plane ^ offer.bank.at(bit).replicate(count));
            let differs = balanced(differences, |a, b| a | b).expect("there are banks");
            (offered & !differs & offered.like(u128::MAX << at << 1)).is(0)
        };
        granted.drive(offered & circuit.concat(&(0..).zip(&offers).map(is_last).collect::<Vec<_>>()));
        let halves = |asking: Vec<Signal<'c>>, &is_set: &Signal<'c>| {
            asking.into_iter().flat_map(|it| [it & !is_set, it & is_set]).collect()
        };
        Switch { granted, asking: planes.iter().rev().fold(vec![offered], halves), offers }
    }
}
