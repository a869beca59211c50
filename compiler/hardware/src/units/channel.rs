//! A channel: one queue between two kernels, and at each end the sites that take turns at it.

use gatecl_netlist::{Circuit, Probe, Signal, named};

use super::Site;
use super::parts::{Step, counter, level};
use crate::bits::bits_for;
use crate::graph::Action;

/// The wires between a channel and the kernel at one end.
#[derive(Clone, Copy)]
pub struct ChannelPort<'c> {
    /// There is room for an item, or an item to take.
    pub ready: Signal<'c>,
    /// The kernel drives it, to move one.
    pub moves: Signal<'c>,
    pub item: Signal<'c>,
    /// Then the kernel drives `item` too.
    pub sends: bool,
}

impl ChannelPort<'_> {
    pub fn leave_unused(&self) {
        [self.moves]
            .into_iter()
            .chain(self.sends.then_some(self.item))
            .for_each(|wire| wire.drive(wire.like(0)));
    }
}

/// Gives the sender's end and the receiver's. Only a reset empties the queue.
pub fn queue<'c>(
    circuit: &'c Circuit,
    channel: &gatecl_ir::Channel,
    file: &str,
    reset: Signal<'c>,
) -> [ChannelPort<'c>; 2] {
    let _inside = circuit.instance("channel", &format!("channel_{}", channel.name));
    let (push, item) = (circuit.wire(1), circuit.wire(channel.item_bytes * 8));
    let queue = circuit.fifo("items", channel.depth, push, &[item], reset);
    let held = level(channel.depth, &[push], &[queue.pop], reset);
    named!(push, item, held, queue.pop);
    let below_half = held.below(held.like((channel.depth / 2).into()));
    let fills = [
        ("empty", !queue.not_empty),
        ("under half", queue.not_empty & below_half),
        ("half or more", !below_half & !queue.full),
        ("full", queue.full),
    ];
    circuit.netlist().probes.push(Probe {
        kernel: String::new(),
        unit: format!("channel {} of depth {}", channel.name, channel.depth),
        file: file.into(),
        line: channel.at.line,
        busy: queue.pop.net,
        waits: fills.map(|(fill, holds)| (fill.into(), holds.net)).into(),
    });
    [
        ChannelPort { ready: (!queue.full).named("not_full"), moves: push, item, sends: true },
        ChannelPort { ready: queue.not_empty, moves: queue.pop, item: queue.head[0], sends: false },
    ]
}

/// Serves the sites' requests in the order in which they came, and those of one cycle in the order
/// of the sites. Gives the signal that one is served.
pub fn serve<'c>(end: ChannelPort<'c>, sites: &[Site<'c>], clear: Signal<'c>) -> Signal<'c> {
    let circuit = clear.circuit;
    let (served, number_bits) = (circuit.wire(1), bits_for(sites.iter().map(|site| site.depth).sum()));
    let (turn, numbered) = (counter(number_bits, served, clear), circuit.wire(number_bits));
    let (mut number, mut serves, mut sent) = (numbered, Vec::new(), None);
    for site in sites {
        site.name_signals(&format!("{}_", site.name));
        let item = site.operands.data;
        let entry: Vec<_> = (sites.len() > 1).then_some(number).into_iter().chain(item).collect();
        let requests =
            circuit.fifo(&format!("{}_requests", site.name), site.depth, site.request, &entry, clear);
        number = number + site.request.resize(number_bits);

        let (answer, waits) = (
            Step::new(&format!("{}_answer", site.name), clear),
            site.access.action == Action::Transfer { waits: true },
        );
        let has_turn = if sites.len() > 1 { requests.head[0].equals(turn) } else { circuit.bit(true) };
        let serve = requests.not_empty & has_turn & answer.open & (end.ready | circuit.bit(!waits));
        requests.pop.drive(serve);
        answer.enter.drive(serve);
        answer.leave.drive(site.taken);
        site.answered.drive(answer.occupied);
        let mut result = vec![end.ready];
        match item.and(requests.head.last()) {
            Some(&own) => sent = Some(sent.map_or(own, |others| serve.mux(own, others))),
            None if waits => result.push(end.item),
            None => result.push(end.ready.mux(end.item, end.item.like(0))),
        }
        site.result.expect("a transfer has a result").drive(circuit.concat(&result).held(serve));
        serves.push(serve);
    }
    numbered.latch(number, circuit.bit(true), clear);
    served.drive(circuit.any(serves));
    end.moves.drive(served & end.ready);
    sent.into_iter().for_each(|item| end.item.drive(item));
    named!(served, turn, numbered, end.ready, end.moves, end.item);
    served
}
