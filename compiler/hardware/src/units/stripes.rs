//! The bus's way out of the design: one AXI4 port, or several that each carry a stripe of every beat.
//!
//! ```text
//!          ┌─► queues ─► port 0 ─► first part of the memory
//! bus ─────┤
//!          └─► queues ─► port 1 ─► second part
//! ```
//!
//! The queues hold all that the bus can have in flight. So no port ever waits for another, which could deadlock
//! a switch that they share.

use std::cell::RefCell;
use std::collections::HashMap;

use gatecl_bitstreams::Stripes;
use gatecl_boards::Memory;
use gatecl_netlist::{Area, Circuit, Queue, Signal};

use super::bus::most_in_flight;

const PORT: &str = "m_axi_gmem";

pub struct Pins<'c> {
    circuit: &'c Circuit,
    memory: Memory,
    /// The bus's signals by AXI's names, while they wait for [`Pins::finish`].
    wide: RefCell<HashMap<String, Signal<'c>>>,
}

pub fn layout(bus: &Memory) -> Option<Stripes> {
    let (ports, bytes) = (bus.ports, bus.beat_bytes() as u32 / bus.ports);
    (ports > 1).then(|| Stripes { ports, bytes, distance: bus.bytes / u64::from(ports) })
}

fn queued_beats(bus: &Memory) -> u32 {
    most_in_flight(bus) * bus.burst_beats
}

pub fn area(bus: &Memory) -> Area {
    let Some(Stripes { ports, bytes, .. }) = layout(bus) else { return Area::default() };
    let data =
        Area::of_fifo(bytes * 8 + 2, queued_beats(bus)) + Area::of_fifo(bytes * 9 + 1, queued_beats(bus));
    (data + Area::of_fifo(bus.address_bits, most_in_flight(bus)) * 2) * ports
}

impl<'c> Pins<'c> {
    pub fn new(circuit: &'c Circuit, memory: Memory) -> Self {
        Pins { circuit, memory, wide: RefCell::default() }
    }

    pub fn input(&self, name: &str, width: u32) -> Signal<'c> {
        if self.memory.ports == 1 {
            return self.circuit.input(&format!("{PORT}_{name}"), width);
        }
        *self.wide.borrow_mut().entry(name.into()).or_insert(self.circuit.wire(width))
    }

    pub fn output(&self, name: &str, signal: Signal<'c>) {
        match self.memory.ports {
            1 => self.circuit.output(&format!("{PORT}_{name}"), signal),
            _ => _ = self.wide.borrow_mut().insert(name.into(), signal),
        }
    }

    pub fn finish(self, reset: Signal<'c>) {
        let Some(stripes) = layout(&self.memory) else { return };
        let (circuit, wide) = (self.circuit, self.wide.into_inner());
        let port = |index| {
            let _inside = circuit.instance("memory_port", &format!("memory_port{index}"));
            let port = Port { circuit, wide: &wide, bus: &self.memory, stripes, index, reset };
            ["AR", "AW"].into_iter().for_each(|channel| port.address_channel(channel));
            port.write_channel();
            (port.read_channel(), port.response_channel())
        };
        let (reads, responses): (Vec<_>, Vec<_>) = (0..stripes.ports).map(port).unzip();
        ["ARREADY", "AWREADY", "WREADY"].into_iter().for_each(|name| wide[name].drive(circuit.bit(true)));
        let reads = join(&reads, wide["RVALID"], wide["RRESP"]);
        wide["RLAST"].drive(reads[0][1]);
        wide["RDATA"].drive(circuit.concat(&reads.iter().map(|it| it[2]).collect::<Vec<_>>()));
        join(&responses, wide["BVALID"], wide["BRESP"]);
    }
}

/// Answers once every port has. The first field of each queue says whether its answer is an error.
fn join<'q, 'c>(queues: &'q [Queue<'c>], valid: Signal<'c>, response: Signal<'c>) -> Vec<&'q [Signal<'c>]> {
    let circuit = valid.circuit;
    valid.drive(circuit.all(queues.iter().map(|it| it.not_empty)));
    queues.iter().for_each(|it| it.pop.drive(valid));
    response.drive(circuit.concat(&[circuit.bit(false), circuit.any(queues.iter().map(|it| it.head[0]))]));
    queues.iter().map(|it| &it.head[..]).collect()
}

struct Port<'a, 'c> {
    circuit: &'c Circuit,
    wide: &'a HashMap<String, Signal<'c>>,
    bus: &'a Memory,
    stripes: Stripes,
    index: u32,
    reset: Signal<'c>,
}

impl<'c> Port<'_, 'c> {
    fn input(&self, name: &str, width: u32) -> Signal<'c> {
        self.circuit.input(&format!("{PORT}{}_{name}", self.index), width)
    }

    fn output(&self, name: &str, signal: Signal<'c>) {
        self.circuit.output(&format!("{PORT}{}_{name}", self.index), signal);
    }

    /// Queues what the bus sends on a channel, and gives the fields that the port offers.
    fn send(&self, channel: &str, depth: u32, entry: &[Signal<'c>]) -> Vec<Signal<'c>> {
        let (name, sent) =
            (format!("{}_queue", channel.to_lowercase()), self.wide[&format!("{channel}VALID")]);
        let queue = self.circuit.fifo(&name, depth, sent, entry, self.reset);
        self.output(&format!("{channel}VALID"), queue.not_empty);
        queue.pop.drive(queue.not_empty & self.input(&format!("{channel}READY"), 1));
        queue.head
    }

    fn address_channel(&self, channel: &str) {
        let (circuit, wide) = (self.circuit, |name: &str| self.wide[&format!("{channel}{name}")]);
        let (narrow_bits, wide_bits) = (self.stripes.bytes.ilog2(), self.bus.beat_bytes().ilog2());
        let beat = wide("ADDR").slice(wide_bits, self.stripes.distance.ilog2() - narrow_bits);
        let length = wide("LEN").slice(0, self.bus.burst_beats.ilog2().max(1));
        let offered = self.send(channel, most_in_flight(self.bus), &[beat, length]);
        let address = [circuit.constant(narrow_bits, 0), offered[0], circuit.constant(8, self.index.into())];
        for (name, signal) in [
            ("ADDR", circuit.concat(&address).resize(64)),
            ("LEN", offered[1].resize(8)),
            ("SIZE", circuit.constant(3, narrow_bits.into())),
            ("BURST", wide("BURST")),
            ("CACHE", wide("CACHE")),
        ] {
            self.output(&format!("{channel}{name}"), signal);
        }
    }

    fn write_channel(&self) {
        let stripe = |name: &str, width: u32| self.wide[name].slice(self.index * width, width);
        let entry = [
            stripe("WDATA", self.stripes.bytes * 8),
            stripe("WSTRB", self.stripes.bytes),
            self.wide["WLAST"],
        ];
        let offered = self.send("W", queued_beats(self.bus), &entry);
        ["WDATA", "WSTRB", "WLAST"].into_iter().zip(offered).for_each(|(name, it)| self.output(name, it));
    }

    fn receive(&self, channel: &str, depth: u32, more: &[Signal<'c>]) -> Queue<'c> {
        self.output(&format!("{channel}READY"), self.circuit.bit(true));
        let (valid, fails) =
            (self.input(&format!("{channel}VALID"), 1), self.input(&format!("{channel}RESP"), 2).at(1));
        let name = format!("{}_queue", channel.to_lowercase());
        self.circuit.fifo(&name, depth, valid, &[&[fails], more].concat(), self.reset)
    }

    fn read_channel(&self) -> Queue<'c> {
        let beat = [self.input("RLAST", 1), self.input("RDATA", self.stripes.bytes * 8)];
        self.receive("R", queued_beats(self.bus), &beat)
    }

    fn response_channel(&self) -> Queue<'c> {
        self.receive("B", most_in_flight(self.bus), &[])
    }
}
