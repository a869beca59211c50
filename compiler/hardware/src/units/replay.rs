//! Lets the lanes of a token take turns at one unit. A token takes a cycle for each lane that asks.
//!
//! ```text
//! who asks ─► queue ─► the next of them ─► its operands ─► the unit ─► its answer's register ─► all lanes at once
//! operands ─► queue ───────────────────────────▲
//! ```
//!
//! With [`Service::Runs`] the unit reads whole beats, and a lane does not ask if the lane before it wants the same.

use gatecl_netlist::{Op, Signal, named};

use super::parts::{Step, level};
use super::{Environment, Site};
use crate::bits::{bits_for, index_bits};
use crate::graph::{Access, Request, Service, Unit};

/// The turns in flight at a unit that waits for the bus, and at any other.
const LONG_WAIT: u32 = 64;
const SHORT_WAIT: u32 = 16;

/// What the unit is asked for, and how many of that it may have unanswered.
pub fn shared_access(lanes: &[&Access], beat_bytes: u32) -> (Access, u32) {
    let mut access = Access { align: lanes.iter().map(|it| it.align).min().unwrap_or(1), ..lanes[0].clone() };
    if merges_runs(&access) {
        (access.bytes, access.align) = (beat_bytes, beat_bytes);
    }
    let waits = matches!(access.unit, Unit::Loader(_))
        || access.unit == Unit::Storer && access.dependences.acknowledged.is_always();
    (access, if waits { LONG_WAIT } else { SHORT_WAIT })
}

pub fn merges_runs(access: &Access) -> bool {
    access.share.as_ref().is_some_and(|it| it.service == Service::Runs)
        && matches!(access.unit, Unit::Loader(_))
        && access.bytes <= access.align
        && access.mask_grain.is_none()
}

/// `lanes` are sites of one stage, and so ask and are taken in the same cycles. Gives the site for the unit.
pub fn build<'c>(env: &Environment<'c>, lanes: &[Site<'c>]) -> Site<'c> {
    let (circuit, clear, first) = (env.circuit, env.clear, &lanes[0]);
    let _inside = circuit.instance("replay", &format!("{}_replay", first.name));
    let beat_bytes = env.memory.beat_bytes() as u32;
    let (access, depth) = shared_access(&lanes.iter().map(|it| &*it.access).collect::<Vec<_>>(), beat_bytes);
    let runs = lanes.iter().all(|it| merges_runs(&it.access));
    let (count, beat_bits) = (lanes.len() as u32, beat_bytes.ilog2());
    let joined =
        |part: &dyn Fn(&Site<'c>) -> Signal<'c>| circuit.concat(&lanes.iter().map(part).collect::<Vec<_>>());

    let mut asking = joined(&|it| it.request);
    let mut arrives = !asking.is(0);
    let mut operands: Vec<_> = lanes.iter().map(|it| it.operands).collect();
    if runs {
        operands.iter_mut().for_each(|it| it.address = it.address.held(arrives));
        let is_same = |pair: &[Request<Signal<'c>>]| {
            pair[0].address.above(beat_bits).equals(pair[1].address.above(beat_bits))
        };
        let same: Vec<_> = [circuit.bit(false)].into_iter().chain(operands.windows(2).map(is_same)).collect();
        (asking, arrives) = (asking.held(arrives), arrives.delayed(clear));
        let after_asker = circuit.concat(&[circuit.bit(false), asking.resize(count - 1)]);
        asking = asking & !(after_asker & circuit.concat(&same));
    }
    let askers = circuit.fifo("askers", first.depth, arrives, &[asking], clear);
    let kinds = first.operands.parts().count();
    let of_kind = |kind: usize| {
        let each = operands.iter().flat_map(|it| it.parts().nth(kind));
        let kept = each.map(|(name, it)| if runs && name == "address" { it.above(beat_bits) } else { it });
        circuit.concat(&kept.rev().collect::<Vec<_>>())
    };
    let waiting =
        circuit.fifo("operands", first.depth, arrives, &(0..kinds).map(of_kind).collect::<Vec<_>>(), clear);

    let (choosing, pending, has_room) = (Step::new("choosing", clear), circuit.wire(count), circuit.wire(1));
    let (rest, goes) = (pending & (pending + circuit.ones(count)), choosing.occupied & has_room);
    choosing.leave.drive(goes & rest.is(0));
    choosing.enter.drive(askers.not_empty & choosing.open);
    askers.pop.drive(choosing.enter);
    pending.latch(choosing.enter.mux(askers.head[0], rest), choosing.enter | goes, circuit.bit(false));
    // It counts from the last lane.
    let turn = circuit
        .op(Op::LeadingZeros, bits_for(count), &[(pending ^ rest).held(goes)])
        .resize(index_bits(count));
    let (is_chosen, is_last) = (goes.delayed(clear), choosing.leave.held(goes));
    let (request, turn, is_last) = (is_chosen.delayed(clear), turn.held(is_chosen), is_last.held(is_chosen));
    waiting.pop.drive(request & is_last);

    let mut heads = waiting.head.iter().map(|it| it.extract(turn, it.width() / count, it.width() / count));
    let mut chosen = first.operands.map(|_| heads.next().expect("each operand is a field"));
    let is_common =
        |data: &Signal<'c>| lanes.iter().all(|it| it.operands.data.is_some_and(|it| it.net == data.net));
    chosen.data =
        first.operands.data.filter(|it| it.as_constant().is_some() && is_common(it)).or(chosen.data);
    if runs {
        chosen.address = circuit.concat(&[circuit.constant(beat_bits, 0), chosen.address]);
    }
    let result = first.result.map(|it| circuit.wire(if runs { env.memory.data_bits } else { it.width() }));
    let (answered, answer) = (circuit.wire(1), Step::new("answer", clear));
    let turns = circuit.fifo("turns", depth, request, &[turn, is_last], clear);
    let taken = answered & answer.open;
    turns.pop.drive(taken);
    answer.enter.drive(taken & turns.head[1]);
    answer.leave.drive(first.taken);
    has_room.drive(!level(depth, &[goes], &[taken], clear).is(depth.into()));

    let place = |(lane, it): (&Site<'c>, &Request<Signal<'c>>)| {
        let step = lane.access.align.min(beat_bytes / 2).ilog2();
        it.address.slice(step, beat_bits - step)
    };
    let places: Vec<_> = lanes.iter().zip(&operands).filter(|_| runs).map(place).collect();
    let places = circuit.fifo("places", first.depth, arrives, &places, clear);
    places.pop.drive(answer.enter);
    for (at, lane) in lanes.iter().enumerate() {
        lane.answered.drive(answer.occupied);
        let Some((own, result)) = lane.result.zip(result) else { continue };
        let number = turn.like((lanes.len() - 1 - at) as u128);
        own.drive(match places.head.get(at) {
            // A run's beat goes to all lanes from its first on, until a later run's replaces it.
            Some(&place) => {
                let part = result.extract(place, env.memory.data_bits >> place.width(), own.width());
                part.held(taken & !turns.head[0].below(number))
            }
            None => result.held(taken & turns.head[0].equals(number)),
        });
    }
    named!(arrives, asking, pending, goes, turn, is_last, has_room);
    let name = first.name.clone();
    let site =
        Site { name, access: access.into(), depth, request, operands: chosen, answered, result, taken };
    site.name_signals("unit_");
    site
}
