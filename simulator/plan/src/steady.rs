//! For most of a launch the control bus is quiet and one kernel runs, while the others are held clear.
//! From the second such cycle much of the design has known values. Each of these *steady states* gets
//! the cycle's stores anew, with those values folded in, so that what is idle costs nothing.

use gatecl_netlist::{Driver, Net, Netlist, Op, mask};
use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::lower::{Effect, Effects, Lowering};
use crate::{Expr, Mode, Place, Store, Value};

/// With the control bus's bit, they fill a word.
const MAX_CLEARS: usize = 63;

pub struct Steady {
    /// Whether the design is in this state.
    pub guard: Value,
    pub effects: Effects,
}

#[derive(Default)]
struct Facts {
    bits: FxHashMap<Value, bool>,
    /// The constant that each holds, by its offset.
    cells: FxHashMap<usize, Value>,
}

/// The nets that clear FIFOs, but for the reset pin. A generated design has one for each kernel.
pub fn clears(netlist: &Netlist) -> Vec<Net> {
    let is_pin = |net: Net| match &netlist.nets[net.index()].driver {
        Driver::Op(Op::Const(_), _) => true,
        Driver::Op(Op::Not, operands) => netlist.inputs.iter().any(|port| port.net == operands[0]),
        _ => false,
    };
    let mut nets: Vec<_> = netlist.fifos.iter().map(|fifo| fifo.clear).collect();
    nets.sort_unstable();
    nets.dedup();
    nets.retain(|&net| !is_pin(net));
    nets.truncate(MAX_CLEARS);
    nets
}

impl Lowering<'_> {
    /// Adds to `effects` the store by which the next cycle knows what held in this one.
    pub(crate) fn steady_states(&mut self, effects: &mut Effects) -> Vec<Steady> {
        let layout = self.layout;
        let clears: Vec<_> = layout.clears.iter().map(|&net| self.net(net)).collect();
        let pins: Vec<_> =
            layout.interface.levels_at_rest().map(|(net, high)| (self.net(net), high)).collect();
        let graph = &mut self.graph;
        let is_quiet = pins.iter().fold(graph.constant(1, 1), |all, &(pin, high)| {
            let at_rest = if high { pin } else { graph.not(pin) };
            graph.and(all, at_rest)
        });
        let conditions = [&[is_quiet][..], &clears].concat();
        let width = conditions.len() as u32;
        let (now, before) = (graph.op(Op::Concat, width, &conditions), graph.read(layout.conditions));
        let unchanged = graph.op(Op::Eq, 1, &[now, before]);
        effects.store(graph.constant(1, 1), layout.conditions.place(None), now);

        let state = |running: usize| {
            let mut facts = Facts::default();
            let cleared = clears.iter().enumerate().map(|(index, &clear)| (clear, index != running));
            pins.iter().copied().chain(cleared).for_each(|(bit, holds)| facts.learn(graph, bit, holds));
            facts.cells = constants_left_by(&facts.apply(graph, effects), graph);
            let is_this = graph.equals(now, mask(width) & !(2 << running));
            Steady { guard: graph.and(unchanged, is_this), effects: facts.apply(graph, effects) }
        };
        (0..clears.len().max(1)).map(state).collect()
    }
}

/// The cells that hold one constant after these stores, whatever they held before.
fn constants_left_by(effects: &Effects, graph: &Graph) -> FxHashMap<usize, Value> {
    let mut cells = FxHashMap::default();
    for Effect { guard, store: Store { place, value, mode } } in effects.all() {
        let is_constant = matches!(graph.as_op(*value), Some((Op::Const(_), _)));
        if !is_constant || *mode != Mode::Whole || place.index.is_some() || place.cell.is_none() {
            cells.remove(&place.offset);
        } else if graph.is(*guard, 1) {
            cells.insert(place.offset, *value);
        } else if cells.get(&place.offset) != Some(value) {
            cells.remove(&place.offset);
        }
    }
    cells
}

impl Facts {
    fn learn(&mut self, graph: &Graph, bit: Value, holds: bool) {
        self.bits.insert(bit, holds);
        if let Some((Op::Not, &[inverse])) = graph.as_op(bit) {
            self.bits.insert(inverse, !holds);
        }
    }

    /// The stores that still change something, with the facts folded into their values.
    fn apply(&self, graph: &mut Graph, effects: &Effects) -> Effects {
        let last = effects.all().flat_map(|it| it.store.operands().chain([it.guard])).max();
        let mut folded = Vec::new();
        for index in 0..last.map_or(0, |last| last.0 + 1) {
            folded.push(self.fold(graph, Value(index), &folded));
        }
        let new = |value: Value| folded[value.0 as usize];
        let apply = |&Effect { guard, store: Store { place, value, mode } }| {
            let mode = if let Mode::Lanes(lanes) = mode { Mode::Lanes(new(lanes)) } else { mode };
            let store =
                Store { place: Place { index: place.index.map(new), ..place }, value: new(value), mode };
            let matters = !graph.is(new(guard), 0) && !self.cells.contains_key(&place.offset);
            matters.then_some(Effect { guard: new(guard), store })
        };
        let [stores, overruling] =
            [&effects.stores, &effects.overruling].map(|it| it.iter().filter_map(apply).collect());
        Effects { stores, overruling }
    }

    fn fold(&self, graph: &mut Graph, value: Value, folded: &[Value]) -> Value {
        let definition = &graph.values[value.0 as usize];
        let (width, new) = (definition.width, |it: Value| folded[it.0 as usize]);
        if let Some(&holds) = self.bits.get(&value) {
            return graph.constant(1, holds.into());
        }
        match &definition.expr {
            Expr::Load(Place { offset, index: None, .. }) => {
                self.cells.get(offset).copied().filter(|&it| graph.width(it) == width).unwrap_or(value)
            }
            _ if definition.operands().iter().all(|&it| new(it) == it) => value,
            &Expr::Load(place) => graph.load(width, Place { index: place.index.map(new), ..place }),
            Expr::Lanes(op, operands) => {
                graph.define(width, Expr::Lanes(op.clone(), operands.iter().copied().map(new).collect()))
            }
            Expr::Mask(vector) => graph.define(width, Expr::Mask(vector.map(new))),
            Expr::Op(op, operands) => {
                graph.simplest(op.clone(), width, operands.iter().copied().map(new).collect())
            }
        }
    }
}
