//! Judges a schedule by its interval and its start times alone. It shares no reasoning with the scheduler.

use cranelift_entity::PrimaryMap;

use super::{OperationId, Precedence, Problem};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("{reader} starts before its operand {operand} is ready")]
    Operand { reader: OperationId, operand: OperationId },
    #[error("{reader} starts before {carried} of an earlier iteration is ready")]
    Recurrence { reader: OperationId, carried: OperationId },
    #[error("{later} starts too soon after {earlier}")]
    Order { later: OperationId, earlier: OperationId },
    #[error("the logic that ends in {last} has a delay of {delay}, which does not fit in a cycle")]
    Delay { last: OperationId, delay: u32 },
    #[error("{name} is asked for more than {limit} in cycle {cycle} of the interval")]
    Resource { name: String, limit: u32, cycle: u32 },
}

impl Problem {
    pub fn check(&self, interval: u32, start: impl Fn(OperationId) -> u32) -> Result<(), Violation> {
        let ready = |id: OperationId| start(id) + self.operations[id].latency;
        let mut delays = PrimaryMap::<OperationId, u32>::with_capacity(self.operations.len());
        let mut started = self.taken();
        for (id, operation) in &self.operations {
            if let Some(&operand) = operation.operands.iter().find(|&&it| ready(it) > start(id)) {
                return Err(Violation::Operand { reader: id, operand });
            }
            let unregistered = operation.operands.iter().filter(|&&it| ready(it) == start(id));
            let unregistered = unregistered
                .map(|&it| delays[it].saturating_sub(self.operations[it].ripple.min(operation.ripple)));
            let arrival = (operation.external && start(id) == 0).then_some(self.clock.arrival);
            let before = unregistered.chain(arrival).max().unwrap_or(0);
            let delay = before + operation.delay;
            if delay > self.clock.period && operation.delay > 0 && before > 0 {
                return Err(Violation::Delay { last: id, delay });
            }
            delays.push(if operation.latency == 0 { delay } else { operation.output_delay });

            if let Some(resource) = operation.uses {
                let cycle = self.phase(start(id), interval);
                let count: &mut u32 = started.entry((resource, cycle)).or_default();
                *count += 1;
                let resource = &self.resources[resource];
                if *count > resource.limit {
                    return Err(Violation::Resource {
                        name: resource.name.clone(),
                        limit: resource.limit,
                        cycle,
                    });
                }
            }
        }
        for (reader, operation) in &self.operations {
            let is_early =
                |it: &&Precedence| start(reader) + it.distance * interval < start(it.operation) + it.gap;
            if let Some(broken) = operation.follows.iter().find(is_early) {
                return Err(Violation::Order { later: reader, earlier: broken.operation });
            }
            let Some((carried, distance)) = operation.carried else { continue };
            // In the cycles of the iteration that makes the value.
            let needed = start(reader) + distance * interval;
            let may_bypass_register = delays[carried] == 0;
            if ready(carried) > needed || ready(carried) == needed && !may_bypass_register {
                return Err(Violation::Recurrence { reader, carried });
            }
        }
        Ok(())
    }
}
