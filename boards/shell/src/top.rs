//! The top that goes around a design on a card or an SoC. It has the design's kinds of port, and can reset the design
//! at any time without leaving a burst unfinished, which would hang the bus outside.
//!
//! ```text
//! control port ─┬─► design ─► drain ─► memory port
//!               └─► the shell's registers ─► reset
//! ```

use gatecl_boards::card;
use gatecl_netlist::{Circuit, Netlist, Signal, counter, flag, named};

use crate::control::{self, Access};
use crate::socket::Socket;
use crate::{ShellError, drain, part};

/// Its Verilog module.
pub const NAME: &str = "gatecl_top";
/// The design is reset for two to the power of this many cycles at least.
const RESET_BITS: u32 = 4;

/// With `data_bits`, the design has one memory port of that width, and the top's is `m_axi`.
pub fn enclose(design: Netlist, data_bits: Option<u32>) -> Result<Netlist, ShellError> {
    let circuit = Circuit::from(design.within("design", "core"));
    let socket = Socket::new(&circuit, data_bits)?;
    let reset = (!circuit.input("ap_rst_n", 1)).delayed(circuit.bit(false));

    let running = circuit.wire(1);
    socket.drive("ap_rst_n", running);
    let mut ports = data_bits.map_or_else(|| socket.memory_ports(), |bits| [("m_axi".into(), bits)].into());
    if ports.is_empty() {
        // AMD's tools expect one.
        ports.insert("m_axi_gmem".into(), 32);
    }
    let port = |(name, &bits): (&String, &u32)| {
        let _inside = circuit.instance("drain", &format!("{name}_drain"));
        drain::connect(&socket, name, bits, running, reset)
    };
    let is_quiet = circuit.all(ports.iter().map(port)).delayed(reset);
    let interrupt = (socket.output_or("interrupt", 1, 0) & running).delayed(reset);
    circuit.output("interrupt", interrupt);

    let status =
        [(card::INTERRUPT, interrupt), (card::CONFIGURED, circuit.bit(true)), (card::BUSY, !running)];
    let status = status.into_iter().fold(circuit.constant(32, 0), |all, (bit, is_set)| {
        all | is_set.mux(all.like(bit.into()), all.like(0))
    });
    let is_told_to_reset = part(&circuit, "control_port", || control_port(&socket, status, reset));
    let has_waited = circuit.wire(1);
    has_waited.drive(counter(RESET_BITS + 1, !has_waited, running | reset).at(RESET_BITS));
    running.drive(flag(has_waited & is_quiet, reset | is_told_to_reset));
    named!(reset, running, is_quiet);

    socket.close();
    let mut netlist = circuit.finish(NAME);
    netlist.simplify().map_err(ShellError::Netlist)?;
    Ok(netlist)
}

/// Answers every access itself, and never with an error: either would take the host's processor down.
/// Gives the pulse of a `RESET`.
fn control_port<'c>(socket: &Socket<'c>, status: Signal<'c>, reset: Signal<'c>) -> Signal<'c> {
    let circuit = socket.circuit;
    let input = |name: &str, width| circuit.input(&format!("s_axi_control_{name}"), width);
    let output = |name: &str, signal| circuit.output(&format!("s_axi_control_{name}"), signal);
    let (busy, wants_to_read) = (circuit.wire(1), input("ARVALID", 1));
    let begins = !busy & (wants_to_read | input("AWVALID", 1) & input("WVALID", 1));
    let [read_address, write_address] = ["ARADDR", "AWADDR"].map(|it| input(it, card::TOP_ADDRESS_BITS));
    let address = wants_to_read.mux(read_address, write_address).held(begins);
    let (reads, value, start) =
        (wants_to_read.held(begins), input("WDATA", 32).held(begins), begins.delayed(reset));
    // Only whole words are written.
    let writes_word = input("WSTRB", 4).is(0xf).held(begins);

    let is_own = address.at(card::SHELL_IN_TOP.ilog2());
    let is_passed_on = !is_own & (reads | writes_word);
    let access = Access {
        asked: start & is_passed_on,
        is_first: circuit.bit(true),
        reads,
        writes: !reads,
        address,
        value,
    };
    let passed = control::master(socket, &access, reset);
    let is_at = |offset: u32| address.is((card::SHELL_IN_TOP + offset).into());
    let own = is_at(card::IDENTITY)
        .mux(status.like(card::MAGIC.into()), is_at(card::STATUS).mux(status, status.like(0)));
    let done = start & !is_passed_on | passed.done;
    let word = is_own.mux(own, passed.refused.mux(own.like(0), passed.value)).held(done);

    let answering = circuit.wire(1);
    let is_taken = answering & reads.mux(input("RREADY", 1), input("BREADY", 1));
    answering.drive(flag(done, reset | is_taken));
    busy.drive(flag(begins, reset | is_taken));
    let okay = circuit.constant(2, 0);
    for (name, signal) in [
        ("ARREADY", start & reads),
        ("AWREADY", start & !reads),
        ("WREADY", start & !reads),
        ("RVALID", answering & reads),
        ("RDATA", word),
        ("RRESP", okay),
        ("BVALID", answering & !reads),
        ("BRESP", okay),
    ] {
        output(name, signal);
    }
    named!(busy, start, reads, address, value, answering);
    start & !reads & is_at(card::COMMAND) & value.is(card::RESET.into())
}
