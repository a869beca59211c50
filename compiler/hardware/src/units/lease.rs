//! Keeps the kernels' caches for atomics coherent: of those whose buffers another launch uses, only one
//! holds lines at a time.
//!
//! ```text
//! wanted ─► arbiter ─► granted ─► lease ─► requests may start ─► lines ─► in use
//!              ▲                    └ ends: the cache writes back and empties   │
//!              └──────────────── open while no cache is in use ◄────────────────┘
//! ```

use gatecl_netlist::Signal;

use super::parts::{Arbiter, counter, flag};

/// A lease lasts for 2 to this power of cycles at most, which is long beside refilling a few lines.
const LONGEST_BITS: u32 = 13;
/// It ends sooner after 2 to this power of cycles without a request.
const UNUSED_BITS: u32 = 4;

#[derive(Clone, Copy)]
pub struct Lease<'c> {
    /// Another launch uses one of the cache's buffers. The design drives it; it may rise in mid-launch.
    pub contended: Signal<'c>,
    /// The cache may start requests. Otherwise it gives up its lines.
    pub allows: Signal<'c>,
    pub wanted: Signal<'c>,
    granted: Signal<'c>,
    in_use: Signal<'c>,
}

impl<'c> Lease<'c> {
    /// For a cache at which requests wait while `asked` holds, and which has none under way, no line and
    /// no write in flight while `empty` does.
    pub fn new(asked: Signal<'c>, serving: Signal<'c>, empty: Signal<'c>, clear: Signal<'c>) -> Self {
        let [contended, granted, held] = [(); 3].map(|()| clear.circuit.wire(1));
        let expired = counter(LONGEST_BITS + 1, held, !held).at(LONGEST_BITS);
        let unused = counter(UNUSED_BITS + 1, held, !held | asked | serving).at(UNUSED_BITS);
        held.drive(flag(granted, clear | held & (expired | unused)));
        Lease {
            contended,
            allows: !contended | held,
            wanted: contended & asked & !held & !clear,
            granted,
            in_use: contended & (held | !empty) & !clear,
        }
    }
}

/// Grants the leases in turn. That starts afresh while the design is `idle`.
pub fn connect<'c>(leases: &[Lease<'c>], idle: Signal<'c>) {
    let wanted: Vec<_> = leases.iter().map(|lease| lease.wanted).collect();
    let turn = Arbiter::new(&wanted, !idle.circuit.any(leases.iter().map(|lease| lease.in_use)), idle);
    leases.iter().zip(turn.grants).for_each(|(lease, grant)| lease.granted.drive(grant));
}
