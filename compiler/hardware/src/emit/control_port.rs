//! The design's AXI4-Lite port, with a window of registers for each kernel.

use gatecl_netlist::{Circuit, Signal, named};

use crate::units::parts::flag;

pub struct ControlPort<'c> {
    circuit: &'c Circuit,
    pub reset: Signal<'c>,
    writing: Signal<'c>,
    write_address: Signal<'c>,
    data: Signal<'c>,
    strobe: Signal<'c>,
    reading: Signal<'c>,
    read_address: Signal<'c>,
    /// What a read gives, as far as known.
    pub shown: Signal<'c>,
}

pub struct Window<'p, 'c> {
    pub port: &'p mut ControlPort<'c>,
    pub base: u32,
}

impl<'c> ControlPort<'c> {
    /// Without pins nothing ever comes, and all that hangs on it is simplified away.
    pub fn new(circuit: &'c Circuit, address_bits: u32, has_pins: bool) -> Self {
        let reset = !circuit.input("ap_rst_n", 1);
        let _inside = circuit.instance("control_port", "control_port");
        let input = |name: &str, width| match has_pins {
            true => circuit.input(&format!("s_axi_control_{name}"), width),
            false => circuit.constant(width, 0),
        };
        let output = |name: &str, signal| {
            if has_pins {
                circuit.output(&format!("s_axi_control_{name}"), signal)
            }
        };

        // A write is taken a cycle after both of its halves are on offer.
        let (writing, responding) = (circuit.wire(1), circuit.wire(1));
        writing.drive((input("AWVALID", 1) & input("WVALID", 1) & !writing & !responding).delayed(reset));
        responding.drive(flag(writing, reset | responding & input("BREADY", 1)));
        let answering = circuit.wire(1);
        let reading = input("ARVALID", 1) & !answering;
        answering.drive(flag(reading, reset | answering & input("RREADY", 1)));
        let okay = circuit.constant(2, 0);
        for (name, signal) in [
            ("AWREADY", writing),
            ("WREADY", writing),
            ("BVALID", responding),
            ("BRESP", okay),
            ("ARREADY", !answering),
            ("RVALID", answering),
            ("RRESP", okay),
        ] {
            output(name, signal);
        }
        let port = ControlPort {
            circuit,
            reset,
            writing: writing & circuit.bit(has_pins),
            write_address: input("AWADDR", address_bits).above(2),
            data: input("WDATA", 32),
            strobe: input("WSTRB", 4),
            reading,
            read_address: input("ARADDR", address_bits).above(2),
            shown: circuit.constant(32, 0),
        };
        named!(responding, answering, writing, reading, port.write_address, port.read_address);
        port
    }

    pub fn finish(self) {
        let _inside = self.circuit.reopen("control_port");
        self.circuit.output("s_axi_control_RDATA", self.shown.held(self.reading));
    }
}

impl<'c> Window<'_, 'c> {
    fn word(&self, offset: u32) -> u128 {
        ((self.base + offset) / 4).into()
    }

    fn is_written(&self, offset: u32) -> Signal<'c> {
        self.port.writing & self.port.write_address.is(self.word(offset))
    }

    /// A register that the host only writes.
    pub fn register(&self, offset: u32) -> Signal<'c> {
        let ControlPort { circuit, data, strobe, reset, .. } = *self.port;
        circuit.wire(32).latch(data, self.is_written(offset).mux(strobe, strobe.like(0)), reset)
    }

    /// The host writes a 1 to the lowest bit.
    pub fn pulse(&self, offset: u32) -> Signal<'c> {
        self.is_written(offset) & self.port.strobe.at(0) & self.port.data.at(0)
    }

    /// Lets the host read `value`, and gives the signal that it does.
    pub fn show(&mut self, offset: u32, value: Signal<'c>) -> Signal<'c> {
        let chosen = self.port.read_address.is(self.word(offset));
        self.port.shown = chosen.mux(value.resize(32), self.port.shown);
        self.port.reading & chosen
    }
}
