//! The hardware back end.
