//! How the parts of the worker make their responses.

use gatecl_bitstreams::{Binary, Manifest, Section};

use crate::protocol::{Failure, FailureKind, Output, Response};

/// A failed build whose log is one error.
pub fn failure(cause: impl std::fmt::Display) -> Failure {
    Failure::because(FailureKind::Program, cause)
}

/// A response that holds a `.gclbin`.
pub fn pack(manifest: Manifest, sections: Vec<(Section, Vec<u8>)>, log: String) -> Response {
    let binary = Binary::new(manifest, sections).map_err(failure)?;
    Ok(Output { bytes: binary.bytes().to_vec(), log })
}
