//! Why a program cannot be built.

use gatecl_client::Failure;
use gatecl_llvm::Val;

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A line of the build log.
#[derive(Debug, thiserror::Error)]
#[error("{}error: {cause}", place.as_ref().map_or(String::new(), |(file, line)| format!("{file}:{line}: ")))]
pub struct Error {
    pub place: Option<(String, u32)>,
    #[source]
    pub cause: Cause,
}

impl Error {
    pub fn new(cause: impl Into<Cause>) -> Error {
        Error::at(None, cause)
    }

    /// At the line of an instruction or a function.
    pub fn at(culprit: Option<Val>, cause: impl Into<Cause>) -> Error {
        Error { place: culprit.and_then(Val::place), cause: cause.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::program(format!("{error}\n"))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unlinkable {
    #[error("the program's bitcode is malformed: {}", .0.to_string().trim())]
    Malformed(#[source] gatecl_llvm::Error),
    #[error("cannot link the built-ins: {0}")]
    BuiltIns(#[source] gatecl_llvm::Error),
}

impl From<Unlinkable> for Error {
    fn from(cause: Unlinkable) -> Error {
        Error::new(cause)
    }
}
