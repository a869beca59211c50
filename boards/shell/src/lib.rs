//! The part of a board's shell that is gatecl's own: it carries out the host's requests, and keeps a design to the
//! memory that it is granted. The result is one netlist. It knows no FPGA family, and nothing of kernels.
//! Where the host has a bus of its own to the FPGA, [`top`] stands around the design instead.
//!
//! ```text
//! link ─► requests ─► engine ─► replies ─► link
//!                      │   └─► control ─► design
//!                      └─► arbiter ◄───────┘
//!                            └─► DRAM's controller, or block RAM
//! ```

mod arbiter;
mod control;
mod drain;
mod dram;
mod engine;
mod links;
mod on_chip;
mod packets;
mod parts;
mod replies;
mod requests;
mod socket;
pub mod top;
mod uart;

use gatecl_boards::frames::{ETHERNET_WAITING_WORDS, Operation, SERIAL_WAITING_WORDS};
use gatecl_boards::{BoardSpec, Link};
use gatecl_netlist::{Circuit, Netlist, counter, later, named};

use crate::socket::Socket;

/// The shell's Verilog module.
const NAME: &str = "gatecl_shell";

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("the board `{0}` has neither a serial link nor Ethernet")]
    NoLink(String),
    #[error("`{port}` has {bits} bits, and this board's memory has {wanted}")]
    DataWidth { port: String, bits: u32, wanted: u32 },
    #[error("`{0}` is of a second memory port, and this board has one")]
    SecondMemoryPort(String),
    #[error("the design and the shell do not form a netlist")]
    Netlist(#[source] gatecl_netlist::Error),
}

/// What holds global memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    OnChip,
    /// Behind a native port of LiteDRAM's. Some boards ground the pins that mask bytes.
    Dram {
        has_byte_masks: bool,
    },
}

/// Builds an instance of its own.
fn part<T>(circuit: &Circuit, name: &str, build: impl FnOnce() -> T) -> T {
    let _inside = circuit.instance(name, name);
    build()
}

/// The design in its shell. Its ports are `locked`, which says that the clock is steady, and those of the link and the DRAM.
pub fn enclose(design: Netlist, board: &BoardSpec, storage: Storage) -> Result<Netlist, ShellError> {
    let circuit = Circuit::from(design.within("design", "core"));
    let socket = Socket::new(&circuit, Some(board.memory.data_bits))?;

    let age = circuit.wire(5);
    age.drive(counter(5, !age.at(4), !later(circuit.input("locked", 1), 2)));
    let reset = !age.at(4);
    named!(age, reset);

    let outgoing = links::Outgoing::new(&circuit);
    let (incoming, depth) = match &board.link {
        Some(Link::Serial(serial)) => {
            let rate = uart::Rate::new(serial.baud, board.clock_mhz);
            (part(&circuit, "serial", || links::serial(&outgoing, rate, reset)), SERIAL_WAITING_WORDS)
        }
        Some(Link::Ethernet(_)) => {
            (part(&circuit, "ethernet", || links::ethernet(&outgoing, reset)), ETHERNET_WAITING_WORDS)
        }
        _ => return Err(ShellError::NoLink(board.name.clone())),
    };
    let waiting = part(&circuit, "requests", || requests::receive(&incoming, depth, reset));

    let port = arbiter::Port::new(&circuit, &board.memory);
    let trouble = part(&circuit, "memory", || match storage {
        Storage::OnChip => on_chip::serve(&port, reset),
        Storage::Dram { has_byte_masks } => dram::serve(&port, has_byte_masks, reset),
    });

    let feedback = engine::Feedback::new(&circuit);
    let request = part(&circuit, "engine", || engine::run(&waiting, &feedback, reset));
    socket.drive("ap_rst_n", !request.design_reset);
    let control = part(&circuit, "control_master", || {
        let [reads, writes] = [Operation::ReadRegister, Operation::WriteRegister].map(|it| request.is(it));
        let engine::Request { start, is_first, address, value, .. } = request;
        let access =
            control::Access { asked: start & (reads | writes), is_first, reads, writes, address, value };
        control::master(&socket, &access, reset)
    });
    let served = part(&circuit, "arbiter", || arbiter::serve(&socket, &request, &port, board, reset));

    let interrupt = later(socket.output_or("interrupt", 1, 0), 1);
    let contents = replies::Contents {
        status: circuit.concat(&[interrupt, served.stray, served.stray_write, control.refused, trouble]),
        value: control.value,
        stray: served.stray_address,
        word: served.word,
    };
    let reply = part(&circuit, "replies", || replies::send(&request, &contents, &outgoing, reset));
    feedback.connect(&control, &served, &reply);

    socket.close();
    let mut netlist = circuit.finish(NAME);
    netlist.simplify().map_err(ShellError::Netlist)?;
    Ok(netlist)
}
