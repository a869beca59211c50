//! Why a device refused or failed.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// One sentence for the user, with the values.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    OutOfMemory,
    /// The binary is not one that this device runs.
    InvalidBinary,
    /// The work does not suit its kernel, its buffers or the device's limits.
    InvalidWork,
    /// The kernel did wrong, or the watchdog stopped it. The device works for the next launch.
    Fault,
    Cancelled,
    /// A job that this one waited for failed.
    Dependency,
    /// The device cannot be opened, or no longer answers.
    Unavailable,
}

impl Error {
    /// The error of a job that waited for one that failed with this.
    pub fn in_dependant(&self) -> Self {
        match self.kind {
            ErrorKind::Dependency => self.clone(),
            _ => ErrorKind::Dependency.because(format!("an earlier job failed: {self}")),
        }
    }
}

impl ErrorKind {
    pub fn because(self, message: impl ToString) -> Error {
        Error { kind: self, message: message.to_string() }
    }

    /// An error crosses the daemon's socket and ends in a C program, so its sources join its sentence here.
    pub fn caused_by(self, error: impl Into<anyhow::Error>) -> Error {
        self.because(format!("{:#}", error.into()))
    }
}
