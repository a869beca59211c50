//! How many of a channel's items go as one: as many as both ends always move in a row, as unrolled loops do.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::{Channel, Program};
use num_integer::Integer;

use super::{Allowance, occupancy};
use crate::components::components;
use crate::convert::{Input, convert};
use crate::graph::{Access, Action, ChannelEnd, Graph, Kind};

/// In bytes.
const LARGEST_ITEM: u32 = 4096;

/// The program's channels as they are built. Each holds at least as much as the source asks.
pub fn joined(program: &Program, board: &BoardSpec) -> Vec<Channel> {
    let inputs = program.kernels.iter().filter(|it| it.uses_channels()).map(|kernel| Input {
        kernel,
        channels: &program.channels,
        board,
    });
    let graphs: Vec<Graph> =
        inputs.map(|it| convert(it, &occupancy::first_choices(it, Allowance::usual(board)))).collect();
    // 0 is any count. A port moves one item at a time.
    let mut counts: Vec<u32> = program.channels.iter().map(|it| it.is_stream.into()).collect();
    let has_feedback = has_feedback(&graphs);
    loop {
        let mut fewer = counts.clone();
        for (channel, length) in graphs.iter().flat_map(|it| rows(it, &counts, has_feedback)) {
            let (common, most) =
                (length.gcd(&fewer[channel]), LARGEST_ITEM / program.channels[channel].item_bytes);
            fewer[channel] = (1..=common.min(most)).rfind(|&it| common.is_multiple_of(it)).unwrap_or(1);
        }
        if std::mem::replace(&mut counts, fewer) == counts {
            break;
        }
    }
    let built = |(channel, count): (&Channel, u32)| Channel {
        item_bytes: channel.item_bytes * count,
        depth: channel.depth.div_ceil(count).next_power_of_two().max(2),
        ..channel.clone()
    };
    program.channels.iter().zip(counts.into_iter().map(|it| it.max(1))).map(built).collect()
}

/// Whether what a kernel sends can come back to it.
fn has_feedback(graphs: &[Graph]) -> bool {
    let ends = graphs
        .iter()
        .enumerate()
        .flat_map(|(at, it)| it.objects.values().filter_map(move |it| Some((it.channel_end()?, at))));
    let kernels: BTreeMap<ChannelEnd, usize> = ends.collect();
    let senders = kernels.iter().filter(|it| !it.0.receives);
    let edges: Vec<_> = senders
        .filter_map(|(&end, &from)| Some((from, *kernels.get(&ChannelEnd { receives: true, ..end })?)))
        .collect();
    edges.iter().any(|it| it.0 == it.1)
        || components(graphs.len(), edges.into_iter()).iter().any(|it| it.len() > 1)
}

/// Each channel with the length of a row of its transfers. Between those there are only transfers that are joined
/// alike, so that waiting for a whole row cannot make a deadlock.
fn rows(graph: &Graph, counts: &[u32], has_feedback: bool) -> Vec<(usize, u32)> {
    let (mut rows, mut open) = (Vec::<(usize, u32)>::new(), Vec::<(ChannelEnd, &Access, usize)>::new());
    for (id, node) in &graph.nodes {
        let access = graph.access(id);
        let prints = access.is_some_and(|it| Some(it.object) == graph.header.printf_buffer);
        if node.kind == Kind::First || node.kind.divides_accesses() || prints {
            open.clear();
        }
        let Some((access, end)) = access.and_then(|it| Some((it, graph[it.object].channel_end()?))) else {
            continue;
        };
        let waits = access.action == Action::Transfer { waits: true };
        open.retain(|(other, first, _)| {
            waits
                && first.active == access.active
                && counts[other.channel] == counts[end.channel]
                && (other.receives == end.receives || !has_feedback)
        });
        match open.iter().find(|it| it.0 == end) {
            Some(&(.., row)) => rows[row].1 += 1,
            None => {
                open.extend(waits.then_some((end, access, rows.len())));
                rows.push((end.channel, 1));
            }
        }
    }
    rows
}
