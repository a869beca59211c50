//! From a board's name to its driver.

use std::time::Duration;

use gatecl_boards::BoardSpec;
use gatecl_hal::{Driver, ErrorKind, Result};
use gatecl_simulator::Simulator;

use crate::setting;

const REFERENCE: &str = "sim";
const SIMULATED: &str = "sim:";
const USUAL_WATCHDOG: Duration = Duration::from_secs(600);

/// Opens a board by its name or file, as `GATECL_BOARD` gives it. With none, the simulator stands in.
pub fn open_board(name: Option<&str>) -> Result<Driver> {
    let name = name.unwrap_or(REFERENCE);
    let spec = board_to_build_for(Some(name))?;
    if name != REFERENCE && !name.starts_with(SIMULATED) {
        let cause = format!("the board `{name}` is not connected; `{SIMULATED}{name}` simulates it");
        return Err(ErrorKind::Unavailable.because(cause));
    }
    Ok(Driver::new(Box::new(Simulator::new(spec)?), watchdog()?))
}

/// The board of this name, or else of `GATECL_BOARD`, or else the reference board.
pub fn board_to_build_for(name: Option<&str>) -> Result<BoardSpec> {
    let stated = setting("GATECL_BOARD");
    let name = name.or(stated.as_deref()).unwrap_or(REFERENCE);
    BoardSpec::find(name.strip_prefix(SIMULATED).unwrap_or(name))
        .map_err(|error| ErrorKind::Unavailable.because(error))
}

fn watchdog() -> Result<Option<Duration>> {
    let Some(text) = setting("GATECL_TIMEOUT") else { return Ok(Some(USUAL_WATCHDOG)) };
    let limit = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let mistake =
        || ErrorKind::Unavailable.because(format!("GATECL_TIMEOUT is `{text}`, not a number of seconds"));
    Ok(Some(limit.ok_or_else(mistake)?).filter(|limit| !limit.is_zero()))
}
