//! Why a design cannot be simulated.

#[derive(Debug, thiserror::Error)]
pub enum DesignError {
    #[error(transparent)]
    Netlist(#[from] gatecl_netlist::Error),
    #[error("the design has no port `{0}`")]
    MissingPort(String),
    #[error("the port `{port}` has {bits} bits, and can have {most} at most")]
    WidePort { port: String, bits: u32, most: u32 },
    #[error("the data of `{bus}` must have one width, a power of two from 8 to 1024")]
    DataWidth { bus: String },
    #[error("the data of `{bus}` has {bits} bits, and must have 32")]
    ControlWidth { bus: String, bits: u32 },
    #[error("`{port}` has {bits} bits for {data_bits} bits of data")]
    StrobeWidth { port: String, bits: u32, data_bits: u32 },
    #[error("the design holds more than {} GiB of state", crate::layout::MAX_BYTES >> 30)]
    TooLarge,
    #[error("the simulator and the compiler are of different versions")]
    Version,
}
