//! Chooses how many of the memory's ports a program's bus spans: the fewest that no kernel gains much beyond.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::Program;

use super::budget::area_from;
use super::{Allowance, Budget, Explored, asked_shape, explore, lanes};
use crate::convert::Input;
use crate::error::Error;

pub fn ports(program: &Program, board: &BoardSpec, budget: &Budget) -> Result<u32, Error> {
    let most = board.memory.bank_count();
    if most == 1 {
        return Ok(1);
    }
    let allowance = Allowance::within(board, budget);
    let limits = area_from(|it| it.of(budget.limits) / program.kernels.len().max(1) as u64);
    let mut ports = 1;
    for kernel in &program.kernels {
        let input = Input { kernel, channels: &program.channels, board };
        let explored = explore(input, Allowance { shape: asked_shape(input, allowance)?, ..allowance })?;
        ports = ports.max(for_streams(&explored));
        if budget.may_widen && kernel.attributes.lanes.is_none() {
            ports = ports.max(lanes::ports_for_widening(&explored, &Budget { limits, ..*budget })?);
        }
    }
    Ok(ports.min(most))
}

/// Enough for the streams of each loop to move an iteration's bytes in a cycle.
fn for_streams(Explored { input, lowered, .. }: &Explored) -> u32 {
    let (graph, mut bytes) = (&lowered.graph, BTreeMap::<_, u32>::new());
    for access in graph.accesses.values().filter(|it| graph[it.object].is_buffer()) {
        *bytes.entry((graph.scope_of(access), access.writes())).or_default() +=
            access.pattern.steady_step.map_or(0, |step| step.min(access.bytes));
    }
    let most = bytes.into_values().max().unwrap_or(0) * graph.choices.copies;
    most.div_ceil(input.board.memory.beat_bytes() as u32).next_power_of_two()
}
