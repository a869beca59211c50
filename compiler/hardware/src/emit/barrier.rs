//! A barrier: work-items wait in a RAM, with all that they carry, until their whole group is there.
//!
//! It has a place for every work-item of every group in flight, so it never refuses one, and one
//! group's wait is filled with the others' work. A work-item that does not reach it in the source
//! goes past.

use std::collections::BTreeSet;

use gatecl_bitstreams::FaultKind;
use gatecl_netlist::{Signal, named};

use super::Tokens;
use super::lane::Lane;
use crate::bits::index_bits;
use crate::graph::{Kind, NodeId};
use crate::units::parts::{Memory, Step, Write, addressed, counter, select};

/// As `Graph::in_slot`.
fn in_slot<'c>(index: Signal<'c>, slot: Signal<'c>) -> Signal<'c> {
    let spare = index.width().saturating_sub(slot.width());
    let bit =
        |at: u32| if at < spare { index.at(at) } else { index.at(at) | slot.at(index.width() - 1 - at) };
    index.circuit.concat(&(0..index.width()).map(bit).collect::<Vec<_>>())
}

impl<'c> Lane<'_, '_, 'c> {
    pub fn barrier(&mut self, id: NodeId, input: Tokens<'c>, carried: &BTreeSet<NodeId>) -> Tokens<'c> {
        let context = self.context;
        let (circuit, clear, graph) = (context.circuit, context.env.clear, context.graph);
        let (choices, name) = (&graph.choices, self.name_of("barrier", id));
        let _inside = circuit.instance("barrier", &name);
        let Kind::Barrier { active, slot, group_size } = graph[id].kind else {
            unreachable!("not a barrier")
        };
        let [active, slot, items] = [active, slot, group_size].map(|it| context.value(it, &input.fields));
        let index_bits = index_bits(choices.barrier_capacity);
        let last = items.plus(u128::MAX).resize(index_bits);

        let (arrives, completes) = (input.valid & active, circuit.wire(1));
        let count = |mine: Signal<'c>| counter(index_bits, mine, clear | mine & completes);
        let counts: Vec<_> =
            addressed(arrives, slot, choices.slots as usize).into_iter().map(count).collect();
        let place = select(slot, &counts);
        completes.drive(arrives & place.equals(last));
        let complete = circuit.fifo("complete", choices.slots.max(2), completes, &[slot], clear);

        let released = Step::new("released", clear);
        let has_room = circuit.all(self.rings.iter().map(|ring| ring.has_room));
        released.enter.drive(complete.not_empty & released.open & has_room);
        let next = counter(index_bits, released.enter, clear | complete.pop);
        complete.pop.drive(released.enter & next.equals(last));
        for ring in &mut self.rings {
            ring.exits.push(arrives);
            ring.entries.push(released.enter);
        }

        let passes = input.valid & !active;
        let mut out =
            Tokens { valid: released.occupied | passes, pop: circuit.wire(1), fields: Default::default() };
        released.leave.drive(out.pop);
        input.pop.drive(arrives | passes & out.pop & !released.occupied);
        if !carried.is_empty() {
            let data = circuit.concat(&carried.iter().map(|id| input.fields[id]).collect::<Vec<_>>());
            let write = Write { address: in_slot(place, slot), enable: arrives, data };
            let kept = Memory::written("work_items", choices.barrier_capacity, write)
                .read(in_slot(next, complete.head[0]), released.enter);
            let mut low = 0;
            for &id in carried {
                let from_memory = if active.is_ones_constant() { active } else { released.occupied };
                out.fields.insert(id, from_memory.mux(kept.slice(low, graph.width(id)), input.fields[&id]));
                low += graph.width(id);
            }
        }

        let waiting = !circuit.all(counts.iter().map(|count| count.is(0)));
        named!(arrives, completes, place, next, waiting, slot, items);
        input.name_signals("in");
        out.name_signals("out");
        self.activity.moves.push(arrives);
        self.activity.barriers.push((waiting, context.fault(FaultKind::Barrier, None, graph[id].at)));
        context.probe(
            "barrier".into(),
            graph[id].at,
            released.enter,
            &[("the rest of the group", waiting & !complete.not_empty)],
        );
        out
    }
}
