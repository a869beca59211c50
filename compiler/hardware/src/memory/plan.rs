//! Chooses what serves each access, sharing out the board's RAM.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use gatecl_ir::Atomic;

use super::Words;
use crate::Subject;
use crate::bits::bits_for;
use crate::graph::{Access, Action, Graph, Id, Item, Kind, Linears, Ranges, ScopeId, TOP};
use crate::objects::{ObjectId, Storage};

const BLOCK_BITS: u64 = 32 * 1024;
const BLOCK_WIDTH: u32 = 72;
/// A memory up to this depth is made of LUTs.
const SHALLOW: u32 = 64;
/// The depth at which block RAM is widest.
const DEEP: u32 = 512;
const MOST_COPIES: usize = 32;

/// The block RAMs that a memory takes.
pub fn blocks(width: u32, depth: u32) -> u32 {
    if depth <= SHALLOW {
        return 0;
    }
    let by_size = (u64::from(width) * u64::from(depth)).div_ceil(BLOCK_BITS);
    width.div_ceil(BLOCK_WIDTH).max(by_size.min(1 << 20) as u32)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cache {
    pub lines: u32,
    pub beats_in_line: u32,
    /// It finds any line that it holds. Without tags it knows only the latest, which serves a stream.
    pub tagged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    /// A copy of an on-chip memory that only this load reads, so that it never waits. An exchange
    /// that has a memory to itself is served so too.
    Copy,
    /// The one port through which an on-chip memory is written.
    Port,
    Loader(Cache),
    Storer,
    /// The one cache through which buffers with atomics are reached.
    Atomics,
    Channel,
}

pub struct Plan {
    /// For each access.
    pub servers: Vec<Server>,
    /// By their index, the loads whose copy of a table has only these words.
    pub windows: BTreeMap<usize, Range<u32>>,
    pub atomic_lines: u32,
    /// The block RAMs of one lane's on-chip objects.
    pub object_blocks: u32,
}

impl Plan {
    pub fn new(graph: &Graph, subject: &Subject, words: &Words) -> Plan {
        let room = subject.board.room.bram;
        let beat_bits = subject.board.memory.data_bits;
        let streams = Streams::new(graph);
        let serve =
            |access: &Access| match (subject.objects[access.object].is_buffer(), words.of(access.object)) {
                _ if access.is_transfer() => Server::Channel,
                (false, _) => Server::Port,
                (true, Some(_)) => Server::Atomics,
                (true, None) if access.writes() => Server::Storer,
                (true, None) => Server::Loader(small_cache(subject, access, streams.stride(access))),
            };
        let mut servers: Vec<Server> = graph.accesses.iter().map(serve).collect();
        let mut loads: Vec<usize> =
            (0..servers.len()).filter(|&it| graph.accesses[it].action == Action::Load).collect();
        loads.sort_by_key(|&index| Reverse(graph.scopes[graph[graph.accesses[index].node].scope].depth));

        let (mut object_blocks, mut windows) = (0, BTreeMap::new());
        let ranges = LazyCell::new(|| Ranges::new(graph));
        let mut memories = BTreeMap::<(ObjectId, u32), Vec<usize>>::new();
        for (index, access) in graph.accesses.iter().enumerate().filter(|it| servers[it.0] == Server::Port) {
            memories.entry((access.object, access.bank)).or_default().push(index);
        }
        for ((object, _), users) in memories {
            let Some(word) = words.of(object) else { continue };
            let each = blocks(word * 8, words.depth(object, subject));
            let exchanges_words =
                |it: &Access| it.action == Action::Atomic(Atomic::Exchange) && it.bytes == word;
            if let [only] = users[..]
                && exchanges_words(&graph.accesses[only])
            {
                (servers[only], object_blocks) = (Server::Copy, object_blocks + each);
                continue;
            }
            let reads: Vec<usize> =
                loads.iter().copied().filter(|it| users.binary_search(it).is_ok()).collect();
            let atomics = users.iter().any(|&it| matches!(graph.accesses[it].action, Action::Atomic(_)));
            let affordable =
                ((room / 3 / (each * words.banks(object)).max(1)) as usize).clamp(1, MOST_COPIES);
            if reads.len() > affordable && matches!(subject.objects[object].storage, Storage::Rom(_)) {
                let depth = words.depth(object, subject);
                let parts = reads.iter().map(|&it| (it, window(&ranges, &graph.accesses[it], word, depth)));
                let cost: u32 = parts.clone().map(|it| blocks(word * 8, it.1.len() as u32).max(1)).sum();
                if cost <= room / 3 {
                    reads.iter().for_each(|&index| servers[index] = Server::Copy);
                    windows.extend(parts);
                    object_blocks += cost;
                    continue;
                }
            }
            let port_reads = atomics || reads.len() > affordable;
            let copies = reads.len().min(affordable - usize::from(port_reads));
            reads[..copies].iter().for_each(|&index| servers[index] = Server::Copy);
            object_blocks += each * (copies as u32 + u32::from(port_reads));
        }

        // Barriers and queues need some of the rest.
        let mut left = (room * 2 / 3).saturating_sub(object_blocks);
        let mut afford = || {
            let cost = blocks(beat_bits, DEEP) + 1;
            left.checked_sub(cost).map(|rest| left = rest).is_some()
        };
        let atomic_lines = if servers.contains(&Server::Atomics) && afford() { DEEP } else { SHALLOW / 2 };
        for index in loads {
            if let Server::Loader(cache @ Cache { tagged: true, .. }) = &mut servers[index]
                && afford()
            {
                cache.lines = DEEP;
            }
        }
        Plan { servers, windows, atomic_lines, object_blocks }
    }
}

/// Words that hold all that the access can reach, and that the low bits of its address tell apart.
fn window(ranges: &Ranges, access: &Access, word: u32, depth: u32) -> Range<u32> {
    let (least, most) = ranges.unsigned(access.offset).unwrap_or((0, i128::MAX));
    let [first, last] = [least, most].map(|it| (it / i128::from(word)).min((depth - 1).into()) as u32);
    let length = 1 << bits_for(first ^ last);
    let start = first / length * length;
    start..depth.min(start + length)
}

fn small_cache(subject: &Subject, access: &Access, stride: Option<u32>) -> Cache {
    let (memory, beat) = (&subject.board.memory, subject.beat_bytes());
    match stride.filter(|&stride| stride <= beat) {
        _ if access.volatile => Cache { lines: SHALLOW / 2, beats_in_line: 1, tagged: false },
        Some(stride) => {
            // The rows of a group are short, and a burst would mostly bring what other groups need.
            let long_runs = stride > 0
                && (subject.shape.row_by_row || subject.shape.task || subject.is_one_dimensional());
            let beats_in_line = if long_runs { memory.burst_beats } else { 1 };
            let in_flight = (stride * 2 * memory.latency / beat).clamp(SHALLOW / 2, 2 * SHALLOW);
            Cache {
                lines: (in_flight.next_power_of_two() / beats_in_line).max(4),
                beats_in_line,
                tagged: false,
            }
        }
        None => Cache { lines: SHALLOW, beats_in_line: 1, tagged: true },
    }
}

/// Finds the accesses whose addresses come in a steady row.
struct Streams<'a> {
    graph: &'a Graph,
    linears: Linears<'a>,
    /// For each node, whether it differs between work-items that are next to each other.
    varies: Vec<bool>,
    /// From here on, work-items may be out of order.
    first_ring: Option<Id>,
}

impl<'a> Streams<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut varies = Vec::with_capacity(graph.nodes.len());
        for node in &graph.nodes {
            let by_itself = is_along_row(&node.kind) || node.kind == Kind::Phi;
            // Whether a load happens says nothing about what it gives.
            let operands = &node.args[usize::from(matches!(node.kind, Kind::Access(_)))..];
            varies.push(by_itself || operands.iter().any(|arg| varies[arg.index()]));
        }
        let first_ring =
            graph.ids().find(|&id| graph[id].kind == Kind::First && !graph.is_streamed(graph[id].scope));
        Streams { graph, linears: Linears::new(graph), varies, first_ring }
    }

    /// The bytes from one request to the next.
    fn stride(&self, access: &Access) -> Option<u32> {
        let scope: ScopeId = self.graph[access.node].scope;
        if self.graph[access.offset].uniform {
            return Some(0);
        } else if self.graph.is_streamed(scope) {
            return self.linears.stride(access.offset, scope).map(i32::unsigned_abs);
        } else if scope != TOP || self.first_ring.is_some_and(|ring| ring < access.node) {
            return None;
        }
        let mut moving =
            self.linears.of(access.offset).terms.iter().filter(|term| self.varies[term.0.index()]);
        moving.try_fold(0u32, |sum, &(term, factor)| {
            let source = self
                .graph
                .as_op(term)
                .filter(|it| *it.0 == gatecl_netlist::Op::ZExt)
                .map_or(term, |it| it.1[0]);
            is_along_row(&self.graph[source].kind).then(|| sum.saturating_add(factor.unsigned_abs()))
        })
    }
}

fn is_along_row(kind: &Kind) -> bool {
    matches!(kind, Kind::Item(Item::GlobalId(0) | Item::LocalId(0)))
}
