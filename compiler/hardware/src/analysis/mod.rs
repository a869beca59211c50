//! What passes ask of a graph. An analysis changes nothing.

mod accumulations;
mod aliasing;
mod banking;
mod conditions;
mod early;
mod families;
mod iterations;
mod lanes;
mod linear;
mod ranges;
mod reach;
mod uses;
mod windows;

pub use accumulations::{Accumulation, Reduction, Term, accumulations, recurrences};
pub use aliasing::{Aliasing, Apart};
pub use banking::{LowBits, Rotation};
pub use conditions::{conjuncts, excludes, implies};
pub use early::Early;
pub use families::{Direction, families, groups, homes};
pub use iterations::Iterations;
pub use lanes::{Lanes, Spread};
pub use linear::{Linear, Linears};
pub use ranges::Ranges;
pub use reach::Reach;
pub use uses::{Keeping, Uses, keepings};
pub use windows::{Across, Member, Window, Windows};
