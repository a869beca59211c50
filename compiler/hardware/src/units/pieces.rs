//! Cuts the requests of a site on the bus where they cross from one beat into the next.

use gatecl_netlist::{Signal, named};

use super::parts::{Step, flag};
use super::{Environment, Requests, Site};
use crate::graph::{Access, Request};

/// The requests of a site on the bus, as pieces that each lie in one beat.
#[derive(Clone, Copy)]
pub struct Pieces<'c> {
    pub valid: Signal<'c>,
    /// The one that the piece is of.
    pub request: Request<Signal<'c>>,
    pub beat: Signal<'c>,
    /// The rest of the request is in the next beat.
    pub unfinished: Signal<'c>,
    /// Its request's first beat is the one before the latest piece's, and not that piece's own.
    pub looks_back: Signal<'c>,
    /// A bit for each grain of the beat that is accessed.
    pub mask: Signal<'c>,
    /// The unit drives it to take the piece.
    pub take: Signal<'c>,
}

/// The power of two in which an access's address and size are both counted.
pub fn grain(access: &Access) -> u32 {
    access.mask_grain.unwrap_or(crate::bits::alignment_of(access.bytes, access.align))
}

/// The most bytes of an access that can lie before the end of a beat while the rest lie after it.
pub fn overhang(access: &Access) -> u32 {
    if access.bytes > access.align { access.bytes - grain(access) } else { 0 }
}

impl<'c> Pieces<'c> {
    /// With `stale`, the unit still has the latest two beats unless that holds. A request that starts in one
    /// of them then needs no piece for it.
    pub fn new(env: &Environment<'c>, site: &Site<'c>, stale: Option<Signal<'c>>) -> Self {
        let (circuit, beat_bits, access) = (env.circuit, env.memory.beat_bytes().ilog2(), &site.access);
        let (mut requests, take) = (site.requests("requests", env.clear), circuit.wire(1));
        let (in_beat, never) = (env.memory.beat_bytes() as u32 / grain(access), circuit.bit(false));
        let address = requests.oldest.address;
        let (mut beat, mut grains) = (address.above(beat_bits), placed_grains(env, access, requests.oldest));
        if overhang(access) == 0 {
            requests.pop.drive(take);
            named!(take, beat);
            let Requests { oldest: request, not_empty: valid, .. } = requests;
            return Pieces { valid, request, beat, mask: grains, unfinished: never, looks_back: never, take };
        }
        let reach = address.slice(0, beat_bits).resize(beat_bits + 1).plus(overhang(access).into());
        let (mut crosses, mut goes_on, mut looks_back) = (reach.at(beat_bits), never, never);
        let is_missing = |part: Signal<'c>| access.mask_grain.map_or(never, |_| part.is(0));
        let [mut lacks_early, mut lacks_late] =
            [grains.resize(in_beat), grains.above(in_beat)].map(is_missing);
        let mut next_beat = beat.plus(1);
        if let Some(stale) = stale {
            let step = Step::new("request", env.clear);
            step.enter.drive(requests.not_empty & step.open);
            requests.pop.drive(step.enter);
            let held = |it: Signal<'c>| it.held(step.enter);
            let (new_beat, is_known) = (beat, flag(step.enter, stale | env.clear));
            let new_crosses = crosses;
            [beat, next_beat, crosses, lacks_early, lacks_late, grains] =
                [beat, next_beat, crosses, lacks_early, lacks_late, grains].map(held);
            // Until the next request enters, those registers tell of the one before it.
            let (is_same, has_late) = (new_beat.equals(beat), crosses & !lacks_late);
            let follows = has_late.mux(new_beat.equals(next_beat), is_same);
            looks_back = held(is_known & new_crosses & is_same & has_late & !lacks_early);
            goes_on = held(is_known & new_crosses & follows) | looks_back;
            requests =
                Requests { oldest: requests.oldest.map(held), not_empty: step.occupied, pop: step.leave };
        }
        let has_first = circuit.wire(1);
        let second = has_first | goes_on;
        let unfinished = crosses & !second;
        has_first.latch(unfinished, take, env.clear);
        requests.pop.drive(take & !unfinished);
        // A beat that the mask leaves out may be outside the buffer, so the other stands in for it.
        let beat = second.mux(!lacks_late, lacks_early).mux(next_beat, beat);
        let mask = second.mux(grains.above(in_beat), grains.resize(in_beat));
        named!(take, unfinished, beat, looks_back);
        Pieces {
            valid: requests.not_empty,
            request: requests.oldest,
            beat,
            mask,
            unfinished,
            looks_back,
            take,
        }
    }

    /// A cycle later, from registers.
    pub fn registered(self, name: &str, clear: Signal<'c>) -> Self {
        let step = Step::new(name, clear);
        step.enter.drive(self.valid & step.open);
        self.take.drive(step.enter);
        let held = |it: Signal<'c>| it.held(step.enter);
        let [beat, unfinished, looks_back, mask] =
            [self.beat, self.unfinished, self.looks_back, self.mask].map(held);
        beat.named(&format!("{name}_beat"));
        Pieces {
            valid: step.occupied,
            request: self.request.map(held),
            beat,
            unfinished,
            looks_back,
            mask,
            take: step.leave,
        }
    }
}

/// A bit for each grain of a request's first beat, and of the next if it can reach there.
fn placed_grains<'c>(env: &Environment<'c>, access: &Access, request: Request<Signal<'c>>) -> Signal<'c> {
    let (grain, beats) = (grain(access), 1 + u32::from(overhang(access) > 0));
    let in_beat = env.memory.beat_bytes() as u32 / grain;
    let own = request.mask.unwrap_or(env.circuit.ones(access.bytes / grain));
    let own = own.resize(in_beat * beats);
    if in_beat > 1 { own.shift_left(request.address.slice(grain.ilog2(), in_beat.ilog2())) } else { own }
}
