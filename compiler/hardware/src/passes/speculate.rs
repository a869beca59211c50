//! Lets the chosen loops start iterations before they know that these are wanted. They hold no other loops.
//!
//! A phi tells whether all the iterations before went on. Loads happen regardless, as their bounds are
//! checked; whatever else has an effect waits for that phi.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;

use crate::graph::{Graph, Kind, NodeId, Rebuild};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    if graph.choices.speculated.is_empty() {
        return;
    }
    let mut wanted = NodeId::default();
    *graph = Rebuild::run(graph, |pass, id| {
        Some(match graph[id].kind {
            _ if !graph.choices.speculated.contains(&graph[id].scope) => pass.copy(id),
            Kind::First => {
                let first = pass.copy(id);
                let initial = pass.new.constant(1, 1);
                wanted = pass.new.add(Kind::Phi { initial, first }, 1);
                first
            }
            Kind::Access(access) if graph[access].writes() || graph[access].volatile => {
                let mut access = pass.access(&graph[access]);
                access.active = pass.new.and(access.active, wanted);
                pass.new.add_access(access, graph.width(id))
            }
            Kind::Fault { cause, object, condition } => {
                let condition = pass.new.and(pass.get(condition), wanted);
                pass.new.add(Kind::Fault { cause, object, condition }, 0)
            }
            // The loop's next run goes on with it.
            Kind::Next { phi, value, distance }
                if !graph.is_register(phi) && graph[graph.operands(phi)[1]].kind != Kind::First =>
            {
                let [phi, value] = [phi, value].map(|it| pass.get(it));
                let value = pass.new.mux(wanted, value, phi);
                pass.new.add(Kind::Next { phi, value, distance }, 0)
            }
            Kind::Again { condition } => {
                let condition = pass.get(condition);
                let goes_on = pass.new.and(condition, wanted);
                pass.new.add_next(wanted, goes_on);
                // To the iterations that are not wanted, the loop seems to go on, so they are dropped.
                let ends = pass.new.and_not(wanted, condition);
                let condition = pass.new.not(ends);
                pass.new.add(Kind::Again { condition }, 0)
            }
            _ => pass.copy(id),
        })
    });
    graph.remarks.insert(Remark::SpeculatedLoop);
}
