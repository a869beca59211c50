//! The master of the design's AXI4-Lite port.

use gatecl_netlist::{Signal, counter, flag, later};

use crate::socket::Socket;

/// The design has two to the power of this many cycles to answer.
const PATIENCE_BITS: u32 = 16;

/// All but the first two hold until it is done.
pub struct Access<'c> {
    pub asked: Signal<'c>,
    /// It is no repeat of the last one.
    pub is_first: Signal<'c>,
    pub reads: Signal<'c>,
    pub writes: Signal<'c>,
    pub address: Signal<'c>,
    pub value: Signal<'c>,
}

/// `value` and `refused` hold until the next access, for a reply that has to be sent again.
pub struct Outcome<'c> {
    pub done: Signal<'c>,
    pub value: Signal<'c>,
    pub refused: Signal<'c>,
}

pub fn master<'c>(socket: &Socket<'c>, request: &Access<'c>, reset: Signal<'c>) -> Outcome<'c> {
    let circuit = socket.circuit;
    let output = |name: &str, width| socket.output_or(&format!("s_axi_control_{name}"), width, 0);
    let drive = |name: &str, signal| socket.drive(&format!("s_axi_control_{name}"), signal);
    let Access { asked, reads, writes, .. } = *request;
    let begin = asked & request.is_first;

    let waiting = circuit.wire(1);
    let is_late = counter(PATIENCE_BITS + 1, waiting, !waiting).at(PATIENCE_BITS);
    let answered = reads.mux(output("rvalid", 1), output("bvalid", 1));
    let over = waiting & (answered | is_late);
    waiting.drive(flag(begin, reset | over));
    for (channel, used) in [("ar", reads), ("aw", writes), ("w", writes)] {
        let valid = circuit.wire(1);
        valid.drive(flag(begin & used, reset | over | valid & output(&format!("{channel}ready"), 1)));
        drive(&format!("{channel}valid"), valid);
    }
    let (address, yes) = (request.address, circuit.bit(true));
    drive("araddr", address);
    drive("awaddr", address);
    drive("wdata", request.value);
    drive("wstrb", circuit.ones(4));
    drive("rready", yes);
    drive("bready", yes);
    let failed = reads.mux(output("rresp", 2), output("bresp", 2)).at(1);
    Outcome {
        done: later(over | asked & !request.is_first, 1),
        value: output("rdata", 32).held(over),
        refused: (!answered | failed).held(over),
    }
}
