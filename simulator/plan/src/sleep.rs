//! A design holds many kernels, of which most are idle and held clear. From the second cycle of a
//! clear, what it resets has known values, and so many guards are known not to hold. One test then
//! skips all of them.

use gatecl_netlist::{Driver, Net, Netlist, Op, mask};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::lower::{Effects, Lowering};
use crate::{Expr, Mode, Store, Value};

/// The most clears that are looked at, as each costs a pass over the whole design.
const MAX_CLEARS: usize = 256;

/// The nets that clear FIFOs, but for the reset pin. One alone would hardly ever hold.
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
    nets.truncate(if nets.len() > 1 { MAX_CLEARS } else { 0 });
    nets
}

impl Lowering<'_> {
    pub(crate) fn let_sleep(&mut self, effects: &mut Effects) {
        let clears: Vec<_> = self.layout.clears.iter().map(|&(net, slot)| (self.net(net), slot)).collect();
        let graph = &mut self.graph;
        let mut parts = Vec::new();
        // A cell's reset and its other stores must sleep together, so they are claimed first.
        for &(clear, held_before) in &clears {
            let before = graph.read(held_before);
            let asleep = graph.and(clear, before);
            let (awake, known) = (graph.not(asleep), fold(graph, clear, &FxHashMap::default()));
            let resets = effects.overruling.iter().filter(|it| known[it.guard.0 as usize] == Some(1));
            let cells: FxHashMap<_, _> = resets.map(|it| (it.store.place.offset, it.store.value)).collect();
            for effect in effects.stores.iter_mut().chain(&mut effects.overruling) {
                effect.awake =
                    effect.awake.or(cells.contains_key(&effect.store.place.offset).then_some(awake));
            }
            parts.push((clear, asleep, awake, cells));
        }
        for (clear, asleep, awake, cells) in parts {
            let (known, mut in_sleep) = (fold(graph, clear, &cells), Vec::new());
            for effect in
                effects.stores.iter_mut().chain(&mut effects.overruling).filter(|it| it.awake.is_none())
            {
                let Store { place, value, mode } = effect.store;
                let varies = !matches!(graph.as_op(value), Some((Op::Const(_), _)));
                if known[effect.guard.0 as usize] == Some(0) {
                    effect.awake = Some(awake);
                } else if let (Some(number), Mode::Whole, None, true) =
                    (known[value.0 as usize], mode, place.index, varies)
                {
                    effect.awake = Some(awake);
                    in_sleep.push((
                        graph.and(effect.guard, asleep),
                        place,
                        graph.constant(graph.width(value), number),
                    ));
                }
            }
            in_sleep.into_iter().for_each(|(guard, place, value)| effects.store(guard, place, value));
        }
        for (clear, held_before) in clears {
            effects.store(graph.constant(1, 1), held_before.place(None), clear);
        }
    }
}

/// The values of 64 bits at most that follow if `clear` holds and these cells have these constants.
fn fold(graph: &Graph, clear: Value, cells: &FxHashMap<usize, Value>) -> Vec<Option<u64>> {
    let mut known = vec![None; graph.values.len()];
    known[clear.0 as usize] = Some(1);
    if let Some((Op::Not, &[active])) = graph.as_op(clear) {
        known[active.0 as usize] = Some(0);
    }
    for (index, definition) in graph.values.iter().enumerate().filter(|(_, it)| it.width <= 64) {
        let operands: SmallVec<[_; 3]> =
            definition.operands().iter().map(|it| known[it.0 as usize]).collect();
        known[index] = known[index].or_else(|| match (&definition.expr, &operands[..]) {
            (Expr::Load(place), _) => match graph.as_op(*cells.get(&place.offset)?)? {
                (Op::Const(bits), _) if place.index.is_none() => Some(bits.word(0) & mask(definition.width)),
                _ => None,
            },
            (Expr::Op(Op::And, _), [Some(0), _] | [_, Some(0)]) => Some(0),
            (Expr::Op(Op::Or, _), [Some(1), _] | [_, Some(1)]) if definition.width == 1 => Some(1),
            (Expr::Op(Op::Mux, _), &[select, then, otherwise]) => {
                if select? == 1 {
                    then
                } else {
                    otherwise
                }
            }
            (Expr::Op(op, from), _) => {
                let with_width =
                    operands.iter().zip(from).map(|(number, &it)| Some(((*number)?, graph.width(it))));
                Some(op.evaluate_narrow(definition.width, &with_width.collect::<Option<SmallVec<[_; 3]>>>()?))
            }
        });
    }
    known
}
