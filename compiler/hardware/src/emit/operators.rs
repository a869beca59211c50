//! The operators that stand apart from the stages.
//!
//! ```text
//! each user's operands ─► and its turn ─► or ─► register ─► operator ─► result, for all users
//! ```

use std::collections::BTreeMap;

use gatecl_netlist::{FloatOp, Op, Pipeline, Signal, Source, Step, Tap};

use super::Context;
use crate::functions;
use crate::graph::{Graph, NodeId, OperatorKind};

struct Use<'c> {
    /// Holds in the cycle in which it starts.
    turn: Signal<'c>,
    operands: Vec<Signal<'c>>,
}

/// Those of one lane, or of the preparation, by their place in the schedule.
#[derive(Default)]
pub struct Operators<'c> {
    results_and_uses: BTreeMap<usize, (Signal<'c>, Vec<Use<'c>>)>,
}

/// The node's operands as an operator of its kind takes them.
fn adapted<'c>(
    graph: &Graph,
    id: NodeId,
    kind: &OperatorKind,
    mut operands: Vec<Signal<'c>>,
) -> Vec<Signal<'c>> {
    match graph.as_op(id) {
        Some((&Op::Mul { signed }, _)) => {
            let resized = |(it, width): (Signal<'c>, _)| {
                if signed { it.resize_signed(width) } else { it.resize(width) }
            };
            return operands.into_iter().zip(kind.operand_widths()).map(resized).collect();
        }
        // A NaN keeps its sign.
        Some((&Op::Float(FloatOp::Sub, format), _)) => {
            let (circuit, width, taken) = (operands[1].circuit, format.width(), operands[1]);
            let (magnitude, fraction) = (taken.resize(width - 1), if width == 32 { 23 } else { 52 });
            let is_nan = magnitude.above(fraction).is(u128::MAX) & !magnitude.resize(fraction).is(0);
            operands[1] = circuit.concat(&[magnitude, taken.at(width - 1) ^ !is_nan]);
        }
        _ => {}
    }
    operands
}

impl<'c> Operators<'c> {
    /// Gives the wire that shows the node's result once it is ready.
    pub fn add_use(
        &mut self,
        context: &Context<'_, 'c>,
        id: NodeId,
        turn: Signal<'c>,
        operands: Vec<Signal<'c>>,
    ) -> Signal<'c> {
        let index = context.schedule.operator_of[id].expect("its operator stands apart");
        let kind = &context.schedule.operators[index].kind;
        let name = format!("{}_{index}", kind.name().replace('.', "_"));
        let new = || (context.circuit.wire(kind.width()), Vec::new());
        let (result, uses) = self.results_and_uses.entry(index).or_insert_with(new);
        let operands = adapted(context.graph, id, kind, operands);
        turn.named(&format!("{name}_turn{}", uses.len()));
        for (operand, letter) in operands.iter().zip(["a", "b", "c"]) {
            operand.named(&format!("{name}_{letter}{}", uses.len()));
        }
        uses.push(Use { turn, operands });
        result.named(&format!("{name}_result")).resize(context.graph.width(id))
    }

    pub fn build(self, context: &Context<'_, 'c>) {
        let (circuit, clear) = (context.circuit, context.env.clear);
        for (index, (result, uses)) in self.results_and_uses {
            let operator = &context.schedule.operators[index];
            let name = operator.kind.name().replace('.', "_");
            let chosen = |at: usize| {
                let first = uses[0].operands[at];
                let masked = uses.iter().map(|it| it.turn.mux(it.operands[at], first.like(0)));
                let is_common = uses.iter().all(|it| it.operands[at].net == first.net);
                if is_common { first } else { masked.fold(first.like(0), |all, it| all | it) }
            };
            let operands: Vec<_> = (0..uses[0].operands.len()).map(chosen).collect();
            let enter = circuit.any(uses.iter().map(|it| it.turn));
            let _inside = circuit.instance(&format!("{name}_unit"), &format!("{name}_{index}"));
            operands.iter().zip(["a", "b", "c"]).for_each(|(operand, letter)| _ = operand.named(letter));
            gatecl_netlist::named!(enter, clear);
            let own = match &operator.kind {
                OperatorKind::Function(function, width) => {
                    functions::pipelined(*function, *width, context.board).build(enter, clear, &operands)
                }
                OperatorKind::Op { op, width, .. } => {
                    one_step(op, *width, operator.latency, enter, clear, &operands)
                }
            };
            result.drive(own.named("result"));
        }
    }
}

fn one_step<'c>(
    op: &Op,
    width: u32,
    latency: u32,
    enter: Signal<'c>,
    clear: Signal<'c>,
    operands: &[Signal<'c>],
) -> Signal<'c> {
    let input =
        |it: &Signal<'c>| Step { source: Source::Input(it.net), width: it.width(), start: 0, latency: 0 };
    let (mut steps, count): (Vec<Step>, _) = (operands.iter().map(input).collect(), operands.len() as u32);
    steps.push(Step { source: Source::Op(op.clone(), (0..count).collect()), width, start: 1, latency });
    let result = enter.circuit.wire(width);
    let taps = vec![Tap { net: result.net, time: 1 + latency, step: Some(count) }];
    enter.circuit.netlist().pipelines.push(Pipeline {
        steps,
        taps,
        ..Pipeline::new("datapath", enter.net, clear.net)
    });
    result
}
