//! Stands between a design's memory port and the bus. When the design stops, it ends the bursts that have begun:
//! reads are dropped, and the rest of a write changes no byte.

use gatecl_netlist::{Queue, Signal, counter};

use crate::socket::Socket;

/// The bursts that may be under way in each direction.
const MOST_BURSTS: u32 = 64;
/// Those whose data is yet to come.
const OPEN_WRITES: u32 = 8;

struct Port<'a, 'c> {
    socket: &'a Socket<'c>,
    name: &'a str,
    bytes: u32,
    running: Signal<'c>,
    reset: Signal<'c>,
}

/// Gives whether nothing is under way.
pub fn connect<'c>(
    socket: &Socket<'c>,
    name: &str,
    bits: u32,
    running: Signal<'c>,
    reset: Signal<'c>,
) -> Signal<'c> {
    let port = Port { socket, name, bytes: bits / 8, running, reset };
    let (reads, _) = port.address_channel("AR", socket.circuit.bit(true));
    let has_room = socket.circuit.wire(1);
    let (writes, begun) = port.address_channel("AW", has_room);
    has_room.drive(port.write_channel(begun));

    let last = port.input("RLAST", 1);
    port.answer("RLAST", last);
    port.answer("RDATA", port.input("RDATA", bits));
    reads.pop.drive(port.response_channel("R", &reads) & last);
    writes.pop.drive(port.response_channel("B", &writes));
    !reads.not_empty & !writes.not_empty
}

impl<'c> Port<'_, 'c> {
    fn input(&self, signal: &str, width: u32) -> Signal<'c> {
        self.socket.circuit.input(&format!("{}_{signal}", self.name), width)
    }

    fn output(&self, signal: &str, value: Signal<'c>) {
        self.socket.circuit.output(&format!("{}_{signal}", self.name), value);
    }

    fn inner(&self, signal: &str) -> String {
        format!("{}_{}", self.name, signal.to_lowercase())
    }

    fn asked(&self, signal: &str, width: u32, usual: u128) -> Signal<'c> {
        self.socket.output_or(&self.inner(signal), width, usual)
    }

    fn answer(&self, signal: &str, value: Signal<'c>) {
        self.socket.drive(&self.inner(signal), value);
    }

    fn queue(&self, name: &str, depth: u32, push: Signal<'c>, entry: &[Signal<'c>]) -> Queue<'c> {
        self.socket.circuit.fifo(&name.to_lowercase(), depth, push, entry, self.reset)
    }

    /// Keeps what has been offered until the bus takes it. Gives whether there is room for more.
    fn offer(&self, channel: &str, push: Signal<'c>, fields: &[(&str, Signal<'c>)]) -> Signal<'c> {
        let offered =
            self.queue(&format!("{channel}_offers"), 2, push, &Vec::from_iter(fields.iter().map(|it| it.1)));
        self.output(&format!("{channel}VALID"), offered.not_empty);
        offered.pop.drive(offered.not_empty & self.input(&format!("{channel}READY"), 1));
        fields
            .iter()
            .zip(offered.head)
            .for_each(|((name, _), it)| self.output(&format!("{channel}{name}"), it));
        !offered.full
    }

    /// The bus sees one ID, and so answers in order. Gives the IDs of the bursts under way, and when one begins.
    fn address_channel(&self, channel: &str, has_room: Signal<'c>) -> (Queue<'c>, Signal<'c>) {
        let asked = |signal: &str, width, usual| self.asked(&format!("{channel}{signal}"), width, usual);
        let fields = [
            ("ADDR", 64, 0),
            ("LEN", 8, 0),
            ("SIZE", 3, self.bytes.ilog2().into()),
            ("BURST", 2, 1),
            ("CACHE", 4, 3),
        ];
        let (begins, id_bits) =
            (self.socket.circuit.wire(1), self.socket.width(&self.inner(&format!("{channel}ID"))));
        let under_way =
            self.queue(&format!("{channel}_bursts"), MOST_BURSTS, begins, &[asked("ID", id_bits, 0)]);
        let may_offer = self.offer(
            channel,
            begins,
            &fields.map(|(name, width, usual)| (name, asked(name, width, usual))),
        );
        let ready = self.running & has_room & may_offer & !under_way.full;
        self.answer(&format!("{channel}READY"), ready);
        begins.drive(ready & asked("VALID", 1, 0));
        (under_way, begins)
    }

    /// Takes data only for an address that it has. Gives whether there is room for another.
    fn write_channel(&self, begun: Signal<'c>) -> Signal<'c> {
        let circuit = self.socket.circuit;
        let (lengths, sends) =
            (self.queue("lengths", OPEN_WRITES, begun, &[self.asked("AWLEN", 8, 0)]), circuit.wire(1));
        let last = counter(8, sends, self.reset | lengths.pop).equals(lengths.head[0]);
        lengths.pop.drive(sends & last);
        let strobe = self.asked("WSTRB", self.bytes, u128::MAX >> (128 - self.bytes));
        let data = self.asked("WDATA", self.bytes * 8, 0);
        let fields = [("DATA", data), ("STRB", self.running.mux(strobe, strobe.like(0))), ("LAST", last)];
        let ready = lengths.not_empty & self.offer("W", sends, &fields);
        self.answer("WREADY", ready);
        sends.drive(ready & (self.asked("WVALID", 1, 0) | !self.running));
        !lengths.full
    }

    /// Gives when a response is taken.
    fn response_channel(&self, channel: &str, under_way: &Queue<'c>) -> Signal<'c> {
        let name = |signal: &str| format!("{channel}{signal}");
        let (valid, ready) =
            (self.input(&name("VALID"), 1), self.asked(&name("READY"), 1, 1) | !self.running);
        self.output(&name("READY"), ready);
        self.answer(&name("VALID"), valid);
        self.answer(&name("RESP"), self.input(&name("RESP"), 2));
        self.answer(&name("ID"), under_way.head[0]);
        valid & ready
    }
}
