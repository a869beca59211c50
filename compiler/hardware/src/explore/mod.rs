//! The one place that chooses sizes: unrolling, work-items in flight, banks, registers, copies and caches.
//!
//! It lowers a kernel, looks at the result, and changes the choices until that shows no better ones.

mod banks;
mod memories;
mod occupancy;
mod registers;
mod remedies;

use gatecl_boards::BoardSpec;
use gatecl_ir::{Rings, Sizes, Unrolling};

pub use occupancy::fewest_tickets;

use crate::convert::Input;
use crate::error::Error;
use crate::graph::Choices;
use crate::lower::{self, Lowered};
use crate::passes::{PASSES, position};
use crate::schedule::Schedule;

/// The resources that one kernel's choices share out.
#[derive(Clone, Copy)]
pub struct Budget {
    luts: u32,
    block_rams: u32,
}

impl Budget {
    pub fn whole(board: &BoardSpec) -> Budget {
        Budget { luts: board.room.lut, block_rams: board.room.bram }
    }
}

pub const SIZES: Sizes = Sizes { unrolls, rings: Rings { smallest_array: 64, shortest_run: 16, slack: 16 } };

/// Whether loops that no pragma names are unrolled, to turn an array into registers.
fn unrolls(candidate: Unrolling) -> bool {
    candidate.iterations <= 64
        && candidate.array_bytes <= registers::SMALL_ARRAY
        && candidate.operations <= 4096
}

/// The kernel as [`lower::lower`] gives it for the best choices, which are the graph's.
pub fn explore(input: Input, budget: Budget) -> Result<Lowered, Error> {
    let mut choices = occupancy::first_choices(input, budget);
    let mut graph = lower::start(input, &choices)?;
    let small_arrays = registers::affordable(&graph, budget);
    // The passes before the one that carries a choice out do not depend on it. So it is made on the way,
    // from their result, and they need not run twice.
    let [lay_out, bind] = ["lay_out", "bind"].map(|name| position(name).expect("it is in the list"));
    loop {
        lower::run(&PASSES[..lay_out], &mut graph, input.board)?;
        banks::choose(&mut graph);
        lower::run(&PASSES[lay_out..bind], &mut graph, input.board)?;
        memories::choose(&mut graph, input.board, budget);
        lower::run(&PASSES[bind..], &mut graph, input.board)?;
        let lowered = Lowered { schedule: Schedule::new(&graph, input.board)?, graph };

        let mut better: Choices = choices.clone();
        remedies::choose(&lowered, &small_arrays, &mut better);
        occupancy::shrink(input.kernel, &lowered, budget, &mut better);
        if better == choices {
            return Ok(lowered);
        }
        choices = better;
        graph = lower::start(input, &choices)?;
    }
}
