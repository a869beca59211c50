//! What the environment asks of the simulator.

use std::path::PathBuf;

use gatecl_hal::{ErrorKind, Result, setting};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EngineChoice {
    /// The interpreter, until a design has run long enough to pay for compiling it.
    #[default]
    Auto,
    Compiled,
    Interpreter,
    Verilator,
}

const ENGINES: [(&str, EngineChoice); 4] = [
    ("auto", EngineChoice::Auto),
    ("compiled", EngineChoice::Compiled),
    ("interpreter", EngineChoice::Interpreter),
    ("verilator", EngineChoice::Verilator),
];

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub engine: EngineChoice,
    /// The seed of random stalls on every channel of every bus.
    pub stalls: Option<u64>,
    /// The folder that gets a waveform for each launch.
    pub waves: Option<PathBuf>,
    /// The folder that gets a profile for each launch.
    pub profile: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Result<Settings> {
        let engine = |text: &str| ENGINES.iter().find(|(name, _)| *name == text).map(|&(_, engine)| engine);
        let engines = format!("one of {}", ENGINES.map(|(name, _)| name).join(", "));
        Ok(Settings {
            engine: parsed("GATECL_ENGINE", &engines, engine)?.unwrap_or_default(),
            stalls: parsed("GATECL_STALLS", "a seed: a whole number from 0", |text| text.parse().ok())?,
            waves: setting("GATECL_WAVES").map(PathBuf::from),
            profile: gatecl_hal::timeline::profile_folder(),
        })
    }
}

fn parsed<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let Some(text) = setting(name) else { return Ok(None) };
    let refusal = || ErrorKind::Unavailable.because(format!("{name} is `{text}`, and must be {expected}"));
    parse(text.trim()).map(Some).ok_or_else(refusal)
}
