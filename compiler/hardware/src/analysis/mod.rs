//! What passes ask of a graph. An analysis changes nothing.

mod aliasing;
mod families;
mod linear;
mod ranges;
mod reach;

pub use aliasing::Aliasing;
pub use families::{Direction, families};
pub use linear::Linears;
pub use ranges::Ranges;
pub use reach::Reach;
