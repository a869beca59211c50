//! Seeded random designs with every primitive, in which nothing undefined is ever used.

use fastrand::Rng;
use gatecl_netlist::*;

use crate::clocked::random_bits;

const WIDTHS: [u32; 12] = [1, 1, 2, 3, 8, 8, 13, 32, 32, 64, 65, 136];

/// An operator, the width of its result, and those of its operands.
pub fn random_op(rng: &mut Rng) -> (Op, u32, Vec<u32>) {
    use Op::*;
    let [a, b, c] = [(); 3].map(|()| rng.choice(WIDTHS).unwrap());
    let (signed, short, long) = (rng.bool(), a.min(b), a.max(b));
    match rng.u8(..17) {
        0 => (Const(random_bits(rng, a)), a, vec![]),
        1 => (Not, a, vec![a]),
        2..5 => (rng.choice([And, Or, Xor, Add, Sub]).unwrap(), a, vec![a, a]),
        5 if a < 65 || rng.u8(..8) == 0 => {
            (rng.choice([Div { signed }, Rem { signed }]).unwrap(), a, vec![a, a])
        }
        5 | 6 => (Mul { signed }, a, vec![b, c]),
        7 => (rng.choice([Shl, LShr, AShr]).unwrap(), a, vec![a, b]),
        8 => (rng.choice([Eq, Ult, Slt]).unwrap(), 1, vec![a, a]),
        9 => (Mux, a, vec![1, a, a]),
        10 => (Slice { low: rng.u32(..=long - short) }, short, vec![long]),
        11 => (Extract { stride: rng.choice([0, 1, 3, 8, 32, 1000]).unwrap() }, a, vec![b, c]),
        12 if signed => (Concat, a + b, vec![a, b]),
        12 => (Concat, a + b + c, vec![a, b, c]),
        13 => (Replicate, a * rng.u32(1..4), vec![a]),
        14 => (if signed { SExt } else { ZExt }, long, vec![short]),
        15 => (if signed { LeadingZeros } else { CountOnes }, 8, vec![a]),
        _ => (Float(rng.choice([FloatOp::Add, FloatOp::Mul]).unwrap(), Format::Single), 32, vec![32, 32]),
    }
}

struct Designer<'c> {
    circuit: &'c Circuit,
    rng: Rng,
    pool: Vec<Signal<'c>>,
}

impl<'c> Designer<'c> {
    fn any(&mut self, width: u32) -> Signal<'c> {
        let signal = self.pool[self.rng.usize(..self.pool.len())];
        match self.rng.u8(..8) {
            0 => self.circuit.op(Op::Const(random_bits(&mut self.rng, width)), width, &[]),
            1..4 => signal.above(self.rng.u32(..signal.width())).resize_signed(width),
            _ => signal.resize(width),
        }
    }

    fn rarely(&mut self) -> Signal<'c> {
        self.any(1) & self.pool[0].resize(8).is(5)
    }

    fn show(&mut self, signal: Signal<'c>, defined: Signal<'c>) {
        self.pool.push(defined.mux(signal, signal.like(0)));
    }

    fn ram(&mut self) {
        let (lanes, depth) = (self.rng.u32(1..4), self.rng.choice([1, 2, 5, 8]).unwrap());
        let initial = (0..self.rng.u32(..=depth)).map(|_| random_bits(&mut self.rng, 24)).collect();
        let mut ram =
            Ram { name: "a \"RAM\"".into(), width: 24, depth, initial, reads: vec![], writes: vec![] };
        for _ in 0..self.rng.u8(..3) {
            let [address, enable, data] = [self.rng.u32(1..5), lanes, 24].map(|width| self.any(width).net);
            ram.writes.push(WritePort { address, enable, data });
        }
        for _ in 0..self.rng.u8(1..3) {
            let (address, data) = (self.any(4), self.circuit.wire(24));
            let address = address.below(address.like(depth.into())).mux(address, address.like(0)).net;
            ram.reads.push(ReadPort {
                address,
                enable: self.rng.bool().then(|| self.any(1).net),
                data: data.net,
            });
            self.pool.push(data);
        }
        self.circuit.netlist().rams.push(ram);
    }

    fn fifo(&mut self) {
        let entry: Vec<_> = [8, 8, 65].into_iter().take(self.rng.usize(..4)).map(|it| self.any(it)).collect();
        let (push, clear, depth) =
            (self.circuit.wire(1), self.rarely(), self.rng.choice([2, 4, 128]).unwrap());
        let queue = self.circuit.fifo("queue.é\n", depth, push, &entry, clear);
        push.drive(self.any(1) & !queue.full);
        queue.pop.drive(self.any(1) & queue.not_empty);
        self.pool.extend([queue.not_empty, queue.full]);
        queue.head.iter().for_each(|&head| self.show(head, queue.not_empty));
    }

    fn pipeline(&mut self) {
        let (interval, phase) = (self.rng.choice([1, 1, 2, 3]).unwrap(), self.circuit.wire(2));
        let next = phase.is((interval - 1).into()).mux(phase.like(0), phase.plus(1));
        phase.latch(next, self.circuit.bit(true), self.circuit.bit(false));
        let (enter, clear) = ((self.any(1) & phase.is(0)).net, self.rarely().net);
        let mut it = Pipeline { interval, ..Pipeline::new("1 pipe", enter, clear) };
        for _ in 0..8 {
            let (op, width, widths) = random_op(&mut self.rng);
            let mut operands = Vec::new();
            for width in widths {
                let earlier =
                    it.steps.iter().rposition(|step| step.width == width).filter(|_| self.rng.bool());
                if earlier.is_none() {
                    let source = Source::Input(self.any(width).net);
                    it.steps.push(Step { source, width, start: self.rng.u32(..3), latency: 0 });
                }
                operands.push(earlier.unwrap_or(it.steps.len() - 1) as u32);
            }
            let ready = operands.iter().map(|&step| it.steps[step as usize].ready()).max().unwrap_or(0);
            let (start, latency) = (ready + self.rng.u32(..2), self.rng.choice([0, 0, 1, 3]).unwrap());
            it.steps.push(Step { source: Source::Op(op, operands.into()), width, start, latency });
        }
        for _ in 0..4 {
            let step = self.rng.usize(..it.steps.len());
            let (value, present) = (self.circuit.wire(it.steps[step].width), self.circuit.wire(1));
            let time = it.steps[step].ready() + self.rng.u32(..3);
            it.taps.push(Tap { net: value.net, time, step: Some(step as u32) });
            it.taps.push(Tap { net: present.net, time, step: None });
            self.show(value, present);
        }
        it.name_step(it.steps.len() as u32 / 2, "half way");
        self.circuit.netlist().pipelines.push(it);
    }
}

pub fn random_design(seed: u64) -> Netlist {
    let circuit = Circuit::default();
    let inputs = [("a", 64), ("wire", 1), ("B b", 136), ("9`*/", 32), ("join_any", 8)];
    let pool = inputs.map(|(name, width)| circuit.input(name, width)).into();
    let mut designer = Designer { circuit: &circuit, rng: Rng::with_seed(seed), pool };
    let states = [1, 8, 8, 136].map(|width| circuit.wire(width).named("state.of it"));
    designer.pool.extend(states);
    let mut places = Rng::with_seed(!seed);
    let mut instances = vec![InstanceId::TOP];
    for _ in 0..40 {
        // Chosen apart from the design, so that a seed's logic does not depend on it.
        let _outer = circuit.enter(instances[places.usize(..instances.len())]);
        let _inner = (places.u8(..4) == 0).then(|| circuit.instance("a kind", "module"));
        instances.push(circuit.current_instance());
        designer.pool[places.usize(..designer.pool.len())]
            .named(places.choice(["reg", "module", "é 1"]).unwrap());
        match designer.rng.u8(..20) {
            0 => designer.ram(),
            1 => designer.fifo(),
            2 => designer.pipeline(),
            _ => {
                let (op, width, widths) = random_op(&mut designer.rng);
                let operands: Vec<_> = widths.into_iter().map(|width| designer.any(width)).collect();
                designer.pool.push(circuit.op(op, width, &operands));
            }
        }
    }
    for state in states {
        let lanes = if designer.rng.bool() { 1 } else { state.width().min(4) };
        state.latch(designer.any(state.width()), designer.any(lanes), designer.rarely());
        circuit.netlist().registers.last_mut().unwrap().initial =
            random_bits(&mut designer.rng, state.width());
    }
    for (index, &signal) in designer.pool.iter().enumerate().filter(|_| designer.rng.bool()) {
        circuit.output(&format!("out_{index}"), signal);
    }
    circuit.finish("module")
}
