//! The IR that both back ends share.
