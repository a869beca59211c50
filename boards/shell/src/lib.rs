//! The serial shell: a UART link, a master for the control bus and block RAM, around a design.
//! The result is one netlist with three pins. It knows no FPGA family, and nothing of kernels.

mod control;
mod memory;
mod parts;
mod reply;
mod request;
mod socket;
mod uart;

use gatecl_boards::frames::{HEADER_WORDS, Operation};
use gatecl_boards::{BoardSpec, Link};
use gatecl_netlist::{Circuit, Netlist, counter, flag, later, named};

use crate::memory::Host;
use crate::socket::Socket;

/// The shell's Verilog module.
const NAME: &str = "gatecl_shell";

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("the board `{0}` has no serial link")]
    NoSerialLink(String),
    #[error("`{port}` has {bits} bits, and this board's memory has 32")]
    DataWidth { port: String, bits: u32 },
    #[error("`{0}` is of a second memory port, and this board has one")]
    SecondMemoryPort(String),
    #[error("the design and the shell do not form a netlist")]
    Netlist(#[source] gatecl_netlist::Error),
}

/// Builds an instance of its own.
fn part<T>(circuit: &Circuit, name: &str, build: impl FnOnce() -> T) -> T {
    let _inside = circuit.instance(name, name);
    build()
}

/// The design in its shell, with the inputs `locked` (the clock is steady) and `receive`, and the
/// output `transmit`.
pub fn enclose(design: Netlist, board: &BoardSpec) -> Result<Netlist, ShellError> {
    let Some(Link::Serial(serial)) = &board.link else {
        return Err(ShellError::NoSerialLink(board.name.clone()));
    };
    let circuit = Circuit::from(design.within("design", "core"));
    let socket = Socket::new(&circuit)?;
    let rate = uart::Rate::new(serial.baud, board.clock_mhz);

    let age = circuit.wire(5);
    age.drive(counter(5, !age.at(4), !later(circuit.input("locked", 1), 2)));
    let reset = !age.at(4);

    let busy = circuit.wire(1);
    named!(age, reset, busy);
    let bytes = part(&circuit, "uart_receiver", || uart::receive(circuit.input("receive", 1), rate, reset));
    let request = part(&circuit, "request_reader", || request::receive(bytes, busy, reset));
    let is = |operation| request.is(operation);

    // These operations take a cycle for each of their count.
    let sweeps = [Operation::Reset, Operation::WriteMemory, Operation::ZeroMemory, Operation::Grant];
    let (sweeps, sweeping) = (circuit.any(sweeps.map(is)), circuit.wire(1));
    let step = counter(24, sweeping, request.start);
    let swept = sweeping & step.equals(request.value.resize(24));
    sweeping.drive(flag(request.start & sweeps, reset | swept));
    let (stepping, index) = (later(sweeping & !swept, 1), later(request.address.resize(24) + step, 1));
    request.word_index.drive(step.plus(HEADER_WORDS as u128).resize(request.word_index.width()));

    let design_reset = later(reset | stepping & is(Operation::Reset), 1);
    socket.drive("ap_rst_n", !design_reset);
    let control = part(&circuit, "control_master", || control::master(&socket, &request, reset));

    let (fetch, fetch_index) = (circuit.wire(1), circuit.wire(24));
    let host = Host {
        read: fetch,
        read_index: fetch_index,
        write: stepping & (is(Operation::WriteMemory) | is(Operation::ZeroMemory)),
        grant: stepping & is(Operation::Grant),
        index,
        data: is(Operation::WriteMemory).mux(request.word, request.word.like(0)),
        rights: request.rights,
    };
    let memory = part(&circuit, "memory", || memory::serve(&socket, &host, board.memory.bytes, design_reset));

    let interrupt = later(socket.output_or("interrupt", 1, 0), 1);
    let status = circuit.concat(&[interrupt, memory.stray, memory.stray_write, control.refused]);
    let at_once = request.start & (is(Operation::Status) | is(Operation::ReadMemory));
    let contents =
        reply::Contents { status, value: control.value, stray: memory.stray_address, word: memory.word };
    let replies = at_once | swept | control.done;
    let reply = part(&circuit, "reply_writer", || reply::send(replies, &request, &contents, rate, reset));
    named!(step, sweeping, swept, stepping, index, design_reset, fetch, fetch_index, status, replies);
    named!(request.start, request.value, request.address, request.word, request.rights, request.word_index);
    fetch.drive(reply.fetch);
    fetch_index.drive(reply.fetch_index);
    busy.drive(flag(request.start, reset | reply.done));
    circuit.output("transmit", reply.pin);

    socket.close();
    let mut netlist = circuit.finish(NAME);
    netlist.simplify().map_err(ShellError::Netlist)?;
    Ok(netlist)
}
