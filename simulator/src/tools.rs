//! What the simulator is handed, so that it need not know the compiler.

use std::path::PathBuf;

#[derive(Clone, Copy)]
pub struct Tools {
    /// Gives the object for a [`gatecl_plan::model_request`]. It may take long, and runs on any thread.
    pub compile_model: fn(Vec<u8>) -> anyhow::Result<Vec<u8>>,
    /// The same object, if it has been compiled before.
    pub cached_model: fn(Vec<u8>) -> Option<Vec<u8>>,
    /// The command for a program such as Verilator.
    pub program: fn(&str) -> PathBuf,
    /// Where Verilator's builds may be kept.
    pub cache_folder: fn() -> Option<PathBuf>,
}
