//! Each math function's logic as a pipeline for a board's clock. It is made once in a process.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use cranelift_entity::EntityRef;
use gatecl_boards::BoardSpec;
use gatecl_ir::Function;
use gatecl_netlist::{Area, Circuit, Delays, Driver, Net, Netlist, Op, Pipeline, Signal, Source, Step, Tap};
use rustc_hash::FxHashMap;

use crate::modulo::{Clock, Operation, OperationId, Problem};
use crate::part;

/// Through the registers before a DSP's multiplier, and those after it.
const DSP_LATENCY: u32 = 2;

pub struct Pipelined {
    /// The inputs' nets are the numbers of the arguments.
    steps: Vec<Step>,
    names: BTreeMap<u32, String>,
    result: u32,
    /// From the registers that take its arguments, to the one that gives its result.
    pub latency: u32,
    pub area: Area,
}

type Key = (Function, u32, &'static Delays, u32);

pub fn pipelined(function: Function, width: u32, board: &BoardSpec) -> Arc<Pipelined> {
    static KNOWN: LazyLock<Mutex<FxHashMap<Key, Arc<Pipelined>>>> = LazyLock::new(Mutex::default);
    let (delays, period) = (part::delays(board), part::period(board));
    let make = || Pipelined::new(&gatecl_math::logic(function, width), delays, period).into();
    let mut known = KNOWN.lock().expect("making one does not panic");
    known.entry((function, width, delays, period)).or_insert_with(make).clone()
}

fn operation(logic: &Netlist, net: Net, delays: &Delays) -> Operation {
    let node = &logic.nets[net.index()];
    let operands = node.driver.operands().iter().map(|it| OperationId::new(it.index())).collect();
    let shapes: Vec<_> =
        node.driver.operands().iter().map(|&it| (logic.width(it), logic.constant(it).is_some())).collect();
    let timing = match &node.driver {
        Driver::Op(Op::Mul { .. }, _) => {
            Operation { latency: DSP_LATENCY, output_delay: delays.product, ..Operation::default() }
        }
        Driver::Op(op, _) => Operation {
            delay: delays.of_logic(op, node.width, &shapes),
            ripple: delays.ripple(op, node.width),
            ..Operation::default()
        },
        _ => Operation::default(),
    };
    Operation { operands, ..timing }
}

/// A table's entry is wider than its index, so it is read in the cycle before it is needed.
fn read_tables_late(steps: &mut [Step]) {
    let is_constant = |step: &Step| matches!(step.source, Source::Op(Op::Const(_), _));
    let mut is_entry = Vec::<bool>::with_capacity(steps.len());
    for step in &*steps {
        is_entry.push(match &step.source {
            Source::Op(Op::Extract { .. }, operands) => is_constant(&steps[operands[0] as usize]),
            Source::Op(Op::Slice { .. } | Op::Concat | Op::ZExt | Op::SExt, parts) => {
                parts.iter().any(|&it| is_entry[it as usize])
            }
            _ => false,
        });
    }
    let mut needed = vec![u32::MAX; steps.len()];
    for (at, step) in steps.iter_mut().enumerate().rev() {
        if is_entry[at] && needed[at] < u32::MAX {
            let is_table = matches!(step.source, Source::Op(Op::Extract { .. }, _));
            step.start = step.start.max(needed[at] - u32::from(is_table));
        }
        step.source
            .operands()
            .iter()
            .for_each(|&it| needed[it as usize] = needed[it as usize].min(step.start));
    }
}

impl Pipelined {
    fn new(logic: &Netlist, delays: &Delays, period: u32) -> Pipelined {
        let nets = || (0..logic.nets.len() as u32).map(Net);
        let operations = nets().map(|net| operation(logic, net, delays)).collect();
        let problem =
            Problem { clock: Clock { period, ..Clock::default() }, operations, ..Problem::default() };
        let step = |(net, timing): (Net, &crate::modulo::Timing)| {
            let (source, start) = match &logic.nets[net.index()].driver {
                Driver::Op(op, operands) => {
                    (Source::Op(op.clone(), operands.iter().map(|it| it.0).collect()), timing.start + 1)
                }
                _ => {
                    (Source::Input(Net(logic.inputs.iter().take_while(|it| it.net != net).count() as u32)), 0)
                }
            };
            Step { source, width: logic.width(net), start, latency: timing.latency }
        };
        let mut steps: Vec<Step> = nets().zip(problem.solve().timings.values()).map(step).collect();
        read_tables_late(&mut steps);
        let result = logic.outputs[0].net.0;
        let names = logic.names.iter().rev().map(|it| (it.net.0, it.name.clone())).collect();
        let latency = steps[result as usize].ready();
        let mut pipelined = Pipelined { steps, names, result, latency, area: Area::default() };

        let circuit = Circuit::default();
        let [enter, clear] = ["enter", "clear"].map(|name| circuit.input(name, 1));
        let arguments: Vec<_> =
            logic.inputs.iter().map(|it| circuit.input(&it.name, logic.width(it.net))).collect();
        circuit.output("result", pipelined.build(enter, clear, &arguments));
        pipelined.area = circuit.finish("function").area();
        pipelined
    }

    /// Gives the result, a cycle more than its latency after a token enters.
    pub fn build<'c>(&self, enter: Signal<'c>, clear: Signal<'c>, arguments: &[Signal<'c>]) -> Signal<'c> {
        let mut steps = self.steps.clone();
        for step in &mut steps {
            if let Source::Input(net) = &mut step.source {
                *net = arguments[net.index()].net;
            }
        }
        let result = enter.circuit.wire(steps[self.result as usize].width);
        let taps = vec![Tap { net: result.net, time: self.latency + 1, step: Some(self.result) }];
        let pipeline = Pipeline {
            steps,
            taps,
            names: self.names.clone(),
            ..Pipeline::new("datapath", enter.net, clear.net)
        };
        enter.circuit.netlist().pipelines.push(pipeline);
        result
    }
}
