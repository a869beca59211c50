//! The interpreter and the compiled model agree, in every cycle, with the netlist's plain meaning.

#[path = "../../../netlist/tests/all/clocked.rs"]
#[allow(dead_code)]
mod clocked;
#[path = "../../../netlist/tests/all/designs.rs"]
mod designs;

use clocked::{Clocked, random_bits};
use fastrand::Rng;
use gatecl_loader::Image;
use gatecl_netlist::*;
use gatecl_plan::{Expr, Interpreter, Layout, Machine, Plan, Statement, Variant};

const CONTROL_INPUTS: [&str; 8] =
    ["ARVALID", "ARADDR", "RREADY", "AWVALID", "AWADDR", "WVALID", "WDATA", "BREADY"];
const CONTROL_OUTPUTS: [&str; 6] = ["ARREADY", "RVALID", "RDATA", "AWREADY", "WREADY", "BVALID"];

/// Gives each input a memory port of its own, on whose read data it then arrives.
fn on_buses(mut design: Netlist) -> Netlist {
    let inputs = std::mem::take(&mut design.inputs);
    let add = |design: &mut Netlist, name: String, width, is_input| {
        let net = Net(design.nets.len() as u32);
        let driver =
            if is_input { Driver::Outside } else { Driver::Op(Op::Const(Bits::default()), [][..].into()) };
        design.nets.push(Node::new(width, driver));
        if is_input { &mut design.inputs } else { &mut design.outputs }.push(Port { name, net });
        net
    };
    for (index, input) in inputs.iter().enumerate() {
        let data = add(&mut design, format!("m_axi_{index}_RDATA"), 1024, true);
        design.nets[input.net.index()].driver = Driver::Op(Op::Slice { low: 0 }, [data][..].into());
    }
    for index in 0..inputs.len() {
        for signal in ["ARVALID", "ARADDR", "RREADY", "ARREADY", "RVALID"] {
            add(&mut design, format!("m_axi_{index}_{signal}"), 1, ["ARREADY", "RVALID"].contains(&signal));
        }
    }
    for signal in CONTROL_INPUTS.into_iter().chain(CONTROL_OUTPUTS) {
        let width = if signal.ends_with("DATA") { 32 } else { 1 };
        add(&mut design, format!("s_axi_control_{signal}"), width, CONTROL_INPUTS.contains(&signal));
    }
    design.verify().unwrap();
    design
}

/// The model is judged by what it shows if `observe`, and else by the state that it leaves.
fn compare(design: &Netlist, observe: bool, cycles: usize, mut input: impl FnMut(u32) -> Bits) {
    let connected = on_buses(design.clone());
    let layout = Layout::of(&connected).unwrap();
    let plan = |observe| Plan::new(&connected, &layout, Variant { observe, ..Variant::default() });
    let image = Image::load(&gatecl_codegen::compile_plan(&plan(observe), Machine::here()).unwrap()).unwrap();
    // SAFETY: a model's entry point has this type.
    let model: unsafe extern "C" fn(*mut u8) = unsafe { std::mem::transmute(image.entry(0).unwrap()) };
    let (mut reference, mut interpreter) = (Clocked::new(design), Interpreter::new(plan(true)));
    let mut states = [(); 2].map(|()| vec![0; layout.bytes]);
    states.iter_mut().for_each(|state| layout.initialize(&connected, state));
    for cycle in 0..cycles {
        let inputs: Vec<_> = design.inputs.iter().map(|port| input(design.width(port.net))).collect();
        for (bits, bus) in inputs.iter().zip(&layout.interface.buses[1..]) {
            let bytes: Vec<_> = (0..16).flat_map(|at| bits.word(at).to_le_bytes()).collect();
            states.iter_mut().for_each(|state| state[bus.offset..][..128].copy_from_slice(&bytes));
        }
        let mut shown = states[1].clone();
        interpreter.step(&mut states[0]);
        // SAFETY: the state has the model's layout.
        unsafe { model(states[1].as_mut_ptr()) };
        if observe {
            shown.clone_from(&states[1])
        } else {
            interpreter.step(&mut shown)
        }
        for (port, wanted) in design.outputs.iter().zip(reference.cycle(&inputs)) {
            let slot = layout.observed.iter().find(|(_, it)| it.name == port.name).unwrap().0;
            for (engine, state) in [("interpreter", &states[0]), ("model", &shown)] {
                let (found, node) = (Bits::from_le_bytes(slot.bytes(state)), &design.nets[port.net.index()]);
                assert!(
                    found == wanted,
                    "{engine}, cycle {cycle}: {found:x?}, not {wanted:x?}: {node:?} of {inputs:x?}"
                );
            }
        }
    }
}

fn design_count() -> u64 {
    std::env::var("DESIGNS").map_or(24, |count| count.parse().unwrap())
}

#[test]
fn random_designs_keep_every_cycle() {
    for seed in 0..design_count() {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        compare(&designs::random_design(seed), seed % 2 == 0, 80, |width| random_bits(&mut rng, width));
    }
}

#[test]
fn parts_that_are_held_clear_are_folded_away_and_come_back_unchanged() {
    let mut steady_states = 0;
    for seed in 0..design_count() {
        println!("seed {seed}");
        let (mut design, mut rng) = (designs::random_design(seed), Rng::with_seed(seed));
        let flags = design.inputs.iter().find(|port| design.width(port.net) == 8).unwrap().net;
        let clears = [0, 1].map(|low| {
            design.nets.push(Node::new(1, Driver::Op(Op::Slice { low }, [flags][..].into())));
            Net(design.nets.len() as u32 - 1)
        });
        let fifos = design.fifos.iter_mut().map(|it| &mut it.clear);
        let others = design
            .registers
            .iter_mut()
            .map(|it| &mut it.reset)
            .chain(design.pipelines.iter_mut().map(|it| &mut it.clear));
        fifos.chain(others).zip(clears.into_iter().cycle()).for_each(|(net, clear)| *net = clear);
        let connected = on_buses(design.clone());
        let plan = Plan::new(&connected, &Layout::of(&connected).unwrap(), Variant::default());
        steady_states += plan.statements.iter().filter(|it| matches!(it, Statement::Leave)).count() as u64;
        let mut held = Bits::default();
        compare(&design, false, 80, |width| match width {
            8 if rng.u8(..5) > 0 => held.clone(),
            8 => {
                held = random_bits(&mut rng, 8);
                held.clone()
            }
            _ => random_bits(&mut rng, width),
        });
    }
    assert!(steady_states >= design_count(), "only {steady_states} steady states were tried");
}

#[test]
fn every_float_operator_is_exact_with_nans_and_denormals() {
    use FloatOp::*;
    for (format, other) in [(Format::Single, Format::Double), (Format::Double, Format::Single)] {
        let (circuit, float) = (Circuit::default(), format.width());
        let [a, b, c] = ["a", "b", "c"].map(|name| circuit.input(name, float));
        let mut cases = vec![(Sqrt, float, vec![a]), (Fma, float, vec![a, b, c])];
        cases.push((Convert, float, vec![circuit.input("other", other.width())]));
        for constant in [b, b.like(0), b.like(if float == 32 { 0x3f80 << 16 } else { 0x3ff << 52 })] {
            cases.extend([Add, Sub, Mul, Div].map(|op| (op, float, vec![a, constant])));
        }
        let roundings = [Rounding::Down, Rounding::Up, Rounding::TowardsZero, Rounding::NearestEven];
        cases.extend(roundings.map(|it| (Round(it), float, vec![a])));
        for bits in 0..16 {
            let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            cases.push((Compare { less, equal, greater, unordered }, 1, vec![a, b]));
        }
        for (signed, width) in
            [true, false].into_iter().flat_map(|it| [1, 8, 13, 32, 64].map(|width| (it, width)))
        {
            cases.push((ToInt { signed }, width, vec![a]));
            cases.push((FromInt { signed }, float, vec![circuit.concat(&[a, b]).resize(width)]));
        }
        for (index, (op, width, operands)) in cases.into_iter().enumerate() {
            circuit.output(&format!("out_{index}"), circuit.op(Op::Float(op, format), width, &operands));
        }
        let mut rng = Rng::with_seed(1);
        compare(&circuit.finish("floats"), true, 4000, |width| {
            let (fraction, top) = if width == 32 { (23, 255) } else { (52, 2047) };
            let exponent = [0, top, top, top / 2 + rng.u64(..66), rng.u64(..top)][rng.usize(..5)];
            let sign = u64::from(rng.bool()) << (width - 1);
            Bits::from_words(&[sign | exponent << fraction | random_bits(&mut rng, fraction).word(0)])
        });
    }
}

#[test]
fn words_of_a_bus_s_width_are_moved_masked_and_picked_from() {
    for (seed, width, lanes) in [(0, 512, 64), (1, 512, 16), (2, 256, 4), (3, 128, 128), (4, 1024, 8)] {
        let circuit = Circuit::default();
        let (data, mask) = (circuit.input("data", width), circuit.input("mask", lanes));
        let [index, address, flags] = ["index", "address", "flags"].map(|name| circuit.input(name, 8));
        let (read, follows, held) = (circuit.wire(width), circuit.wire(width), circuit.wire(width));
        let spread = flags.at(0).mux(data.resize(32).replicate(width / 32), read ^ !data);
        held.latch(spread, mask & flags.at(1).replicate(lanes), flags.is(7));
        let enable = flags.at(2).mux(mask.like(3).shift_left(index.resize(2)), mask.like(0)).net;
        circuit.netlist().rams.push(Ram {
            name: "lines".into(),
            width,
            depth: 4,
            initial: vec![],
            reads: vec![],
            writes: vec![],
        });
        let [low, high] = [0, 2].map(|low| address.slice(low, 2).net);
        let reads = [(low, Some(flags.at(3).net), read.net), (high, None, follows.net)];
        let writes = [(high, enable, held.net), (low, flags.at(4).net, (data & follows | read).net)];
        circuit.netlist().rams[0].reads =
            reads.map(|(address, enable, data)| ReadPort { address, enable, data }).into();
        circuit.netlist().rams[0].writes =
            writes.map(|(address, enable, data)| WritePort { address, enable, data }).into();
        let mut count = 0..;
        for word in [held, follows, flags.at(5).mux(read, held)] {
            let (words, bytes) = (index.resize((width / 32).ilog2()), index.resize((width / 8).ilog2()));
            let parts =
                [word.extract(words, 32, 32), word.extract(words, 32, 24), word.extract(bytes, 8, 64)];
            for part in parts.into_iter().chain([word, word.slice(13, 40), word.above(width - 72)]) {
                circuit.output(&format!("out_{}", count.next().unwrap()), part.held(flags.at(6)));
            }
        }
        let mut rng = Rng::with_seed(seed);
        compare(&circuit.finish("wide"), false, 300, |width| (0..width).map(|_| rng.bool()).collect());
    }
}

/// One random operator on these lanes, with a constant or a value that they have in common as its other operand.
fn in_each_lane<'c>(
    rng: &mut Rng,
    lanes: &[Signal<'c>],
    others: &[Signal<'c>],
    mask: Signal<'c>,
) -> Vec<Signal<'c>> {
    let (circuit, width, choice, signed) = (mask.circuit, lanes[0].width(), rng.u8(..14), rng.bool());
    let (wanted, kind, low) = ([8, 13, 32, 32, 40, 64][rng.usize(..6)], rng.u8(..3), rng.u32(..width));
    let plain =
        [Op::Add, Op::Sub, Op::And, Op::Or, Op::Xor, Op::Shl, Op::LShr, Op::AShr][rng.usize(..8)].clone();
    let (float, order) = (
        [FloatOp::Add, FloatOp::Mul, FloatOp::Div][rng.usize(..3)],
        [Op::Eq, Op::Ult, Op::Slt][rng.usize(..3)].clone(),
    );
    let each = |(at, &a): (usize, &Signal<'c>)| {
        let b = [others[at], others[0], a.like(3 * at as u128)][usize::from(kind)].resize(width);
        match choice {
            0..=4 => circuit.op(plain.clone(), width, &[a, b]),
            5 => circuit.op(Op::Mul { signed }, wanted, &[a, b]),
            6 => circuit.op(order.clone(), 1, &[a, b]).mux(a, !b),
            7 => mask.at(at as u32).mux(a, b),
            8 => a.resize_signed(wanted),
            9 => a.above(low).resize(wanted),
            10 => circuit.concat(&[a.resize(5), b.resize(9)]),
            11 => circuit.op(Op::Div { signed }, width, &[a, b]),
            _ => circuit.op(Op::Float(float, Format::Single), 32, &[a.resize_signed(32), b.resize(32)]),
        }
    };
    lanes.iter().enumerate().map(each).collect()
}

#[test]
fn lanes_are_computed_as_vectors_and_keep_every_bit() {
    let mut vectors = 0;
    for seed in 0..design_count() {
        println!("seed {seed}");
        let (circuit, mut rng) = (Circuit::default(), Rng::with_seed(seed));
        let (count, width) = ([4, 8, 10, 16, 19][rng.usize(..5)], [8, 16, 32][rng.usize(..3)]);
        let [data, mask] = [("data", 1024), ("mask", 20)].map(|(name, width)| circuit.input(name, width));
        let first: Vec<_> = (0..count).map(|at| data.slice(at * width, width)).collect();
        let mut lanes = first.clone();
        for round in 0..3 {
            lanes = (0..4).fold(lanes, |lanes, _| in_each_lane(&mut rng, &lanes, &first, mask));
            let signs =
                circuit.concat(&lanes.iter().map(|it| it.signed_below(it.like(9))).collect::<Vec<_>>());
            let whole = circuit.concat(&lanes.iter().map(|it| it.resize(width)).collect::<Vec<_>>());
            let part = circuit.concat(&[whole, whole]).extract(mask.resize(7), 8, 40);
            for (name, word) in [("signs", signs), ("whole", whole), ("part", part)] {
                circuit.output(&format!("{name}_{round}"), word);
            }
            let push = circuit.wire(1);
            let queue = circuit.fifo(&format!("lanes{round}"), 4, push, &lanes, circuit.bit(false));
            push.drive(!queue.full);
            queue.pop.drive(queue.not_empty & mask.at(19));
            lanes = queue.head.iter().map(|&it| queue.not_empty.mux(it, it.like(0))).collect();
        }
        let design = circuit.finish("lanes");
        let connected = on_buses(design.clone());
        let plan = Plan::new(&connected, &Layout::of(&connected).unwrap(), Variant::default());
        vectors += plan.values.iter().filter(|it| matches!(it.expr, Expr::Lanes(..))).count() as u64;
        compare(&design, seed % 2 == 0, 60, |width| (0..width).map(|_| rng.bool()).collect());
    }
    assert!(vectors >= 5 * design_count(), "only {vectors} operators took vectors");
}
