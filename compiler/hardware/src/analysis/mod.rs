//! What passes ask of a graph. An analysis changes nothing.

mod aliasing;
mod families;
mod iterations;
mod lanes;
mod linear;
mod ranges;
mod reach;
mod windows;

pub use aliasing::Aliasing;
pub use families::{Direction, families};
pub use iterations::{Accumulation, Iterations};
pub use lanes::{Lanes, Spread};
pub use linear::Linears;
pub use ranges::Ranges;
pub use reach::Reach;
pub use windows::{Across, Member, Window, Windows};
