//! The design's one AXI4 bus, shared in turn. With a single ID, answers come in the order asked.

use gatecl_boards::Memory;
use gatecl_netlist::{Circuit, Signal, named};

use super::parts::{Arbiter, Step, addressed, counter, select};
use super::stripes::Pins;
use crate::bits::index_bits;

/// Normal memory that may be buffered, which lets an interconnect pack the beats of a burst.
const MODIFIABLE: u128 = 0b0011;

/// A request for a burst. The bus drives `granted` and `done`.
#[derive(Clone, Copy)]
pub struct Burst<'c> {
    pub wanted: Signal<'c>,
    /// Its address, in beats.
    pub beat: Signal<'c>,
    /// Its beats, less one.
    pub length: Signal<'c>,
    pub granted: Signal<'c>,
    /// The last beat of a read arrives, or a write is acknowledged.
    pub done: Signal<'c>,
    /// The memory answers a beat or a write with an error.
    pub fails: Signal<'c>,
}

/// It always has room for what it asked for. The bus drives `arrives` and `data`.
#[derive(Clone, Copy)]
pub struct Reader<'c> {
    pub burst: Burst<'c>,
    pub arrives: Signal<'c>,
    pub data: Signal<'c>,
}

/// It has a burst's beats ready before it asks. The bus drives `taken`.
#[derive(Clone, Copy)]
pub struct Writer<'c> {
    pub burst: Burst<'c>,
    pub data: Signal<'c>,
    pub strobe: Signal<'c>,
    pub taken: Signal<'c>,
}

impl<'c> Burst<'c> {
    pub fn new(wanted: Signal<'c>, beat: Signal<'c>, length: Signal<'c>) -> Self {
        let [granted, done, fails] = [(); 3].map(|()| beat.circuit.wire(1));
        Burst { wanted, beat, length, granted, done, fails }
    }

    fn name_signals(&self, prefix: &str, more: [(&str, Signal<'c>); 2]) {
        let Burst { wanted, beat, length, granted, done, .. } = *self;
        let own =
            [("wanted", wanted), ("beat", beat), ("length", length), ("granted", granted), ("done", done)];
        own.into_iter().chain(more).for_each(|(name, wire)| _ = wire.named(&format!("{prefix}_{name}")));
    }
}

impl Writer<'_> {
    /// Names its wires as ports of the current instance.
    pub fn name_signals(&self, prefix: &str) {
        self.burst.name_signals(prefix, [("data", self.data), ("strobe", self.strobe)]);
        self.taken.named(&format!("{prefix}_taken"));
    }
}

impl<'c> Reader<'c> {
    pub fn new(burst: Burst<'c>, memory: &Memory) -> Self {
        let circuit = burst.beat.circuit;
        Reader { burst, arrives: circuit.wire(1), data: circuit.wire(memory.data_bits) }
    }

    /// Names its wires as ports of the current instance.
    pub fn name_signals(&self, prefix: &str) {
        self.burst.name_signals(prefix, [("arrives", self.arrives), ("data", self.data)]);
    }
}

pub struct Bus<'c> {
    pub circuit: &'c Circuit,
    pub memory: Memory,
    pub pins: Pins<'c>,
    pub reset: Signal<'c>,
    /// No kernel runs. Turns start afresh, so that a launch's cycles do not depend on earlier ones.
    pub idle: Signal<'c>,
}

/// The bursts that can be granted and not yet done.
pub fn most_in_flight(memory: &Memory) -> u32 {
    (memory.bursts_in_flight + 4).next_power_of_two()
}

impl<'c> Bus<'c> {
    fn input(&self, name: &str, width: u32) -> Signal<'c> {
        self.pins.input(name, width)
    }

    fn output(&self, name: &str, signal: Signal<'c>) {
        self.pins.output(name, signal);
    }

    /// Grants one burst a cycle on the address channel `channel`. Gives the turn and its length.
    fn address_channel(
        &self,
        channel: &str,
        bursts: &[Burst<'c>],
        room: Signal<'c>,
    ) -> (Arbiter<'c>, Signal<'c>) {
        let (circuit, beat_bits) = (self.circuit, self.memory.beat_bytes().ilog2());
        named!(self.idle);
        let offer = Step::new("address", self.reset);
        let wanted: Vec<_> = bursts.iter().map(|burst| burst.wanted).collect();
        let turn = Arbiter::new(&wanted, offer.open & room, self.idle);
        bursts.iter().zip(&turn.grants).for_each(|(burst, &grant)| burst.granted.drive(grant));
        offer.enter.drive(turn.granted);
        offer.leave.drive(self.input(&format!("{channel}READY"), 1));

        let chosen = |part: fn(&Burst<'c>) -> Signal<'c>, width: u32| {
            let options: Vec<_> = bursts.iter().map(|burst| part(burst).resize(width)).collect();
            if options.is_empty() { circuit.constant(width, 0) } else { select(turn.index, &options) }
        };
        let beat = chosen(|burst| burst.beat, self.memory.address_bits - beat_bits).held(turn.granted);
        let length = chosen(|burst| burst.length, index_bits(self.memory.burst_beats));
        let incrementing = circuit.constant(2, 1);
        for (name, signal) in [
            ("VALID", offer.occupied),
            ("ADDR", circuit.concat(&[circuit.constant(beat_bits, 0), beat]).resize(64)),
            ("LEN", length.held(turn.granted).resize(8)),
            ("SIZE", circuit.constant(3, beat_bits.into())),
            ("BURST", incrementing),
            ("CACHE", circuit.constant(4, MODIFIABLE)),
        ] {
            self.output(&format!("{channel}{name}"), signal);
        }
        (turn, length)
    }

    pub fn connect_readers(&self, readers: &[Reader<'c>]) {
        let (circuit, room) = (self.circuit, self.circuit.wire(1));
        let _inside = circuit.instance("read_bus", "read_bus");
        let bursts: Vec<_> = readers.iter().map(|reader| reader.burst).collect();
        let (turn, _) = self.address_channel("AR", &bursts, room);
        let askers =
            circuit.fifo("readers", most_in_flight(&self.memory), turn.granted, &[turn.index], self.reset);
        room.drive(!askers.full);

        self.output("RREADY", circuit.bit(true));
        let valid = self.input("RVALID", 1);
        let (arrives, last) = (valid.delayed(self.reset), self.input("RLAST", 1).held(valid));
        let data = self.input("RDATA", self.memory.data_bits).held(valid);
        let is_error = self.input("RRESP", 2).at(1).held(valid);
        askers.pop.drive(arrives & last);
        named!(arrives, last, data, turn.granted, turn.index);
        readers.iter().enumerate().for_each(|(index, it)| it.name_signals(&format!("reader{index}")));
        for (reader, mine) in readers.iter().zip(addressed(arrives, askers.head[0], readers.len())) {
            reader.arrives.drive(mine);
            reader.data.drive(data);
            reader.burst.done.drive(mine & last);
            reader.burst.fails.drive(mine & is_error);
        }
    }

    pub fn connect_writers(&self, writers: &[Writer<'c>]) {
        let (circuit, room) = (self.circuit, self.circuit.wire(1));
        let _inside = circuit.instance("write_bus", "write_bus");
        writers.iter().enumerate().for_each(|(index, it)| it.name_signals(&format!("writer{index}")));
        let bursts: Vec<_> = writers.iter().map(|writer| writer.burst).collect();
        let (turn, length) = self.address_channel("AW", &bursts, room);
        let senders = circuit.fifo("senders", 4, turn.granted, &[turn.index, length], self.reset);
        let waiting =
            circuit.fifo("writers", most_in_flight(&self.memory), turn.granted, &[turn.index], self.reset);
        room.drive(!senders.full & !waiting.full);

        let (offer, sender) = (Step::new("data", self.reset), senders.head[0]);
        let send = senders.not_empty & offer.open;
        let last = counter(length.width(), send, self.reset | senders.pop).equals(senders.head[1]);
        senders.pop.drive(send & last);
        offer.enter.drive(send);
        offer.leave.drive(self.input("WREADY", 1));
        let chosen = |part: fn(&Writer<'c>) -> Signal<'c>, width: u32| {
            let options: Vec<_> = writers.iter().map(part).collect();
            if options.is_empty() { circuit.constant(width, 0) } else { select(sender, &options).held(send) }
        };
        self.output("WVALID", offer.occupied);
        self.output("WDATA", chosen(|writer| writer.data, self.memory.data_bits));
        self.output("WSTRB", chosen(|writer| writer.strobe, self.memory.data_bits / 8));
        self.output("WLAST", last.held(send));

        self.output("BREADY", circuit.bit(true));
        let acknowledged = self.input("BVALID", 1).delayed(self.reset);
        let is_error = self.input("BRESP", 2).at(1).delayed(self.reset);
        waiting.pop.drive(acknowledged);
        named!(send, sender, last, acknowledged, turn.granted, turn.index);
        let events = addressed(send, sender, writers.len()).into_iter().zip(addressed(
            acknowledged,
            waiting.head[0],
            writers.len(),
        ));
        for (writer, (taken, done)) in writers.iter().zip(events) {
            writer.taken.drive(taken);
            writer.burst.done.drive(done);
            writer.burst.fails.drive(done & is_error);
        }
    }
}
