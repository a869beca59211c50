//! A store to the bus. It gathers neighbouring stores into a beat, and neighbouring beats into a burst.

use gatecl_netlist::{Signal, named};

use super::bus::{Burst, Writer, most_in_flight};
use super::parts::{Step, counter, spread};
use super::pieces::{Pieces, grain, overhang};
use super::{Environment, Site};
use crate::bits::{bits_for, index_bits};

pub struct Storer<'c> {
    pub writer: Writer<'c>,
    /// It holds nothing that the bus has not granted.
    pub idle: Signal<'c>,
}

/// While `acknowledged` holds, a request is answered only once the memory has it.
pub fn build<'c>(env: &Environment<'c>, site: &Site<'c>, acknowledged: Signal<'c>) -> Storer<'c> {
    let circuit = env.circuit;
    let _inside = circuit.instance("storer", &site.name);
    site.name_signals("");
    let pieces = Pieces::new(env, site, None);
    let pieces = if overhang(&site.access) > 0 { pieces.registered("piece", env.clear) } else { pieces };
    let (data, mask) = (placed(env, site, &pieces), pieces.mask);
    let (valid, take) = (pieces.valid, pieces.take);

    let [evict, ends_burst, gathering] = [(); 3].map(|()| circuit.wire(1));
    let beat = pieces.beat.held(take);
    let gathered = circuit.wire(data.width()).latch(data, take.mux(mask, mask.like(0)), circuit.bit(false));
    let strobe = circuit.wire(mask.width());
    strobe.latch(evict.mux(mask, strobe | mask), take, env.clear | evict & !take);
    gathering.latch(take, take | evict, env.clear);

    let depth = (2 * env.memory.burst_beats).max(16);
    let beats = circuit.fifo("beats", depth, evict, &[gathered, strobe], env.clear);
    let close = evict & ends_burst;
    let length = counter(index_bits(env.memory.burst_beats), evict, env.clear | close);
    // No burst crosses a multiple of the longest, so only the low bits of its beats differ.
    let moved =
        |by: Signal<'c>| circuit.concat(&[beat.resize(length.width()) + by, beat.above(length.width())]);
    let bursts = circuit.fifo("bursts", depth, close, &[moved(length.like(0) - length), length], env.clear);
    let room = !beats.full & !bursts.full;

    // Someone may be waiting for what is gathered, so it goes soon after the requests pause.
    let paused = (!valid & (!valid).delayed(env.clear)).delayed(env.clear);
    let flush = !valid & (env.draining | acknowledged & paused);
    let moves_on = valid & gathering & !pieces.beat.equals(beat);
    take.drive(valid & (!moves_on | room));
    evict.drive(room & (moves_on | gathering & flush));
    let at_boundary =
        (beat & beat.like((env.memory.burst_beats - 1).into())).is((env.memory.burst_beats - 1).into());
    ends_burst.drive(!valid | acknowledged | at_boundary | !pieces.beat.equals(moved(length.like(1))));

    named!(
        strobe,
        gathered,
        gathering,
        evict,
        ends_burst,
        close,
        length,
        paused,
        flush,
        moves_on,
        acknowledged
    );
    beat.named("gathered_beat");
    let burst = Burst::new(bursts.not_empty, bursts.head[0], bursts.head[1]);
    bursts.pop.drive(burst.granted);
    let strobe = spread(beats.head[1], grain(&site.access));
    let writer = Writer { burst, data: beats.head[0], strobe, taken: beats.pop };

    // A request waits for the number of the burst that it is in. Numbers wrap, far enough apart.
    let number_bits = bits_for(2 * site.depth + depth + most_in_flight(&env.memory)) + 1;
    let closed = counter(number_bits, close, env.clear);
    let number = close.mux(closed.plus(1), closed);
    let waiting = circuit.fifo("answers", site.depth, take & !pieces.unfinished, &[number], env.clear);
    let is_written = (waiting.head[0] - counter(number_bits, burst.done, env.clear)).at(number_bits - 1);
    if acknowledged.is_zero_constant() {
        waiting.pop.drive(site.taken);
        site.answered.drive(waiting.not_empty);
    } else {
        let answer = Step::new("answer", env.clear);
        waiting.pop.drive(waiting.not_empty & answer.open & (!acknowledged | is_written));
        answer.enter.drive(waiting.pop);
        answer.leave.drive(site.taken);
        site.answered.drive(answer.occupied);
    }
    named!(number, is_written);
    writer.name_signals("write");
    Storer { writer, idle: (!gathering & !bursts.not_empty).named("idle") }
}

/// A beat with the piece's data in place.
fn placed<'c>(env: &Environment<'c>, site: &Site<'c>, pieces: &Pieces<'c>) -> Signal<'c> {
    let (circuit, access) = (env.circuit, &site.access);
    let (address, beat_bytes) = (pieces.request.address, env.memory.beat_bytes() as u32);
    let (grain, period) = (grain(access), access.bytes.next_power_of_two());
    let mut data = pieces.request.data.expect("a store has data").resize(period * 8);
    if overhang(access) > 0 {
        let place = address.slice(grain.ilog2(), (period / grain).ilog2());
        data = circuit.concat(&[data, data]).extract(place.like(0) - place, grain * 8, period * 8);
    }
    data.replicate(beat_bytes / period)
}
