//! Why a netlist is refused.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// Such as `net %12 (loop.count)` or `line 3`.
    pub place: String,
    pub cause: String,
}

impl Error {
    pub(crate) fn new(place: impl Into<String>, cause: impl ToString) -> Error {
        Error { place: place.into(), cause: cause.to_string() }
    }
}
