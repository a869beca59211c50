//! A FIFO as a RAM and two pointers.

use crate::{Circuit, Fifo, Ram, ReadPort, WritePort, counter, later};

/// Deeper queues go to block RAM, which reads only at the clock's edge.
pub(crate) const DEEPEST_IN_LUTS: u32 = 64;

pub(super) fn lower(circuit: &Circuit, fifo: &Fifo) {
    let [push, pop, clear] = [fifo.push, fifo.pop, fifo.clear].map(|net| circuit.signal(net));
    // A pointer's extra bit tells full from empty.
    let bits = fifo.depth.ilog2();
    let pointer = |name, step| counter(bits + 1, step, clear).named(&format!("{}.{name}", fifo.name));
    let (write, read) = (pointer("write", push), pointer("read", pop));
    let level = write.resize(bits).equals(read.resize(bits));
    let lapped = write.at(bits) ^ read.at(bits);
    circuit.signal(fifo.not_empty).drive(!level | lapped);
    circuit.signal(fifo.full).drive(level & lapped);

    // Fields share a RAM, as far as the limit on its width allows.
    let mut fields = fifo.fields.as_slice();
    while !fields.is_empty() {
        let ends = fields.iter().scan(0, |end, field| {
            *end += circuit.signal(field.input).width();
            (*end <= crate::MAX_WIDTH).then_some(())
        });
        let (together, rest) = fields.split_at(ends.count());
        let entry = circuit.concat(&together.iter().map(|it| circuit.signal(it.input)).collect::<Vec<_>>());
        let (stored, tail) = (circuit.wire(entry.width()), write.resize(bits));
        let (address, enable, head) = if fifo.depth <= DEEPEST_IN_LUTS {
            (read.resize(bits), None, stored)
        } else {
            // The RAM reads a cycle ahead, and so misses an entry that is written just then.
            let ahead = pop.mux(read.plus(1), read).resize(bits);
            let missed = later(push & tail.equals(ahead), 1);
            (ahead, Some(circuit.bit(true).net), missed.mux(later(entry, 1), stored))
        };
        let ram = Ram {
            name: fifo.name.clone(),
            width: entry.width(),
            depth: fifo.depth,
            initial: Vec::new(),
            reads: vec![ReadPort { address: address.net, enable, data: stored.net }],
            writes: vec![WritePort { address: tail.net, enable: push.net, data: entry.net }],
        };
        circuit.netlist().rams.push(ram);
        together.iter().map(|field| circuit.signal(field.head)).fold(0, |low, field| {
            field.drive(head.slice(low, field.width()));
            low + field.width()
        });
        fields = rest;
    }
}
