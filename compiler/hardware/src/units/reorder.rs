//! Puts tokens back in the order of the numbers that they were given.

use gatecl_netlist::{Queue, Signal, named};

use super::parts::{Memory, Step, Write, counter, level};

pub struct Reorder<'c> {
    /// The next number, and whether there is a place for it.
    pub number: Signal<'c>,
    pub has_room: Signal<'c>,
    places: u32,
    issues: Signal<'c>,
    clear: Signal<'c>,
}

impl<'c> Reorder<'c> {
    /// `issues` takes a number.
    pub fn new(places: u32, issues: Signal<'c>, clear: Signal<'c>) -> Self {
        Reorder {
            number: counter(places.ilog2(), issues, clear),
            has_room: clear.circuit.wire(1),
            places,
            issues,
            clear,
        }
    }

    /// A token `arrives` with its number and its fields. It never has to wait.
    pub fn finish(
        self,
        name: &str,
        arrives: Signal<'c>,
        number: Signal<'c>,
        fields: &[Signal<'c>],
    ) -> Queue<'c> {
        let Reorder { places, issues, clear, .. } = self;
        let circuit = clear.circuit;
        let _inside = circuit.instance("reorder", name);
        let (head, arrived) = (Step::new("head", clear), circuit.wire(places));
        let oldest = counter(places.ilog2(), head.enter, clear);
        head.enter.drive(arrived.extract(oldest, 1, 1) & head.open);
        let marked = |event: Signal<'c>, place| event.resize(places).shift_left(place);
        arrived.latch(
            (arrived | marked(arrives, number)) & !marked(head.enter, oldest),
            arrives | head.enter,
            clear,
        );
        self.has_room.drive(!level(places, &[issues], &[head.enter], clear).is(places.into()));
        let mut fields: Vec<_> = fields.to_vec();
        if !fields.is_empty() {
            let write = Write { address: number, enable: arrives, data: circuit.concat(&fields) };
            let (word, mut low) = (Memory::written("tokens", places, write).read(oldest, head.enter), 0);
            for field in &mut fields {
                *field = word.slice(low, field.width());
                low += field.width();
            }
        }
        named!(issues, arrives, number, arrived, oldest, self.has_room);
        Queue { head: fields, not_empty: head.occupied, full: !self.has_room, pop: head.leave }
    }
}
