//! The design's AXI4-Stream ports, each at one end of a channel's queue, and the outputs that tell how it fares.

use gatecl_bitstreams::{FAULT_PORT, IDLE_PORT, POLLING_PATIENCE, Stream, StreamSignal};
use gatecl_netlist::{Signal, counter};

use super::Attachment;
use crate::bits::bits_for;
use crate::graph::{Action, Graph};
use crate::units::channel::ChannelPort;

/// An item wakes a kernel, or room does, in fewer cycles than this.
const WAKING_CYCLES: u32 = 16;

/// `end` is the one that no kernel has.
pub fn connect(end: ChannelPort, stream: &Stream) {
    let circuit = end.ready.circuit;
    let [theirs, ours] = if end.sends { ["tvalid", "tready"] } else { ["tready", "tvalid"] };
    end.moves.drive(circuit.input(&stream.port(theirs), 1) & end.ready);
    circuit.output(&stream.port(ours), end.ready);
    let (mut parts, mut filled) = (Vec::new(), 0);
    for &StreamSignal { ref name, offset, bytes, bits } in &stream.signals {
        if end.sends {
            parts.extend((filled < 8 * offset).then(|| circuit.constant(8 * offset - filled, 0)));
            parts.push(circuit.input(&stream.port(name), bits));
            filled = 8 * offset + bits;
        } else {
            let field = end.item.slice(8 * offset, 8 * bytes);
            circuit.output(&stream.port(name), if bits == 1 { !field.is(0) } else { field.resize(bits) });
        }
    }
    if end.sends {
        end.item.drive(circuit.concat(&parts).resize(end.item.width()));
    }
}

/// `moves` holds when an item enters or leaves any channel.
pub fn show_status<'c>(kernels: &[(&Graph, &Attachment<'c>)], moves: Signal<'c>, reset: Signal<'c>) {
    let circuit = reset.circuit;
    let _inside = circuit.instance("status", "status");
    let long_without = |event: Signal<'c>, cycles: u32| {
        let long = circuit.wire(1);
        long.drive(counter(cycles.ilog2() + 1, !long, event | reset).at(cycles.ilog2()));
        long
    };
    let polls_in_vain = long_without(moves.delayed(reset), POLLING_PATIENCE).named("polls_in_vain");
    let works = kernels.iter().map(|(graph, kernel)| match graph.header.autorun {
        true if !graph.accesses.values().any(|it| it.is_transfer()) => circuit.bit(false),
        true if graph.accesses.values().any(|it| it.action == Action::Transfer { waits: false }) => {
            kernel.goes_on & !polls_in_vain
        }
        _ => kernel.goes_on,
    });
    circuit.output(IDLE_PORT, long_without(circuit.any(works) | moves, WAKING_CYCLES));

    let autorun = kernels.iter().filter(|it| it.0.header.autorun).map(|it| it.1);
    let none = circuit.constant(bits_for(autorun.clone().map(|it| it.faults.len() as u32).sum()).max(1), 0);
    let (mut code, mut earlier) = (none, 0);
    for Attachment { fault_code: own, faults, .. } in autorun {
        code = own.is(0).mux(code, own.resize(none.width()).plus(earlier));
        earlier += faults.len() as u128;
    }
    circuit.output(FAULT_PORT, code.delayed(reset));
}
