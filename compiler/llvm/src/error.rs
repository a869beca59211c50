//! Why LLVM refused.

/// The C API gives its causes only as text.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the target `{0}` is unknown; the known ones are x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu"
    )]
    UnknownTarget(String),
    #[error("LLVM has no target machine for {triple} and the CPU `{cpu}`")]
    NoMachine { triple: String, cpu: String },
    #[error("{0}")]
    Parse(String),
    #[error("{0}")]
    Link(String),
    #[error("{0}")]
    Verify(String),
    #[error("{0}")]
    Codegen(String),
}
