//! Opens the devices that the machine and the settings offer.
//!
//! Only this crate knows which kinds of device there are. It knows nothing of OpenCL's API.

mod boards;

use std::sync::Arc;

pub use gatecl_cpu::{open as open_cpu, target as host_cpu};
use gatecl_hal::{Device, Error};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use crate::boards::{board_to_build_for, open_board};

#[derive(Default)]
pub struct Opened {
    /// Accelerators come first.
    pub devices: Vec<Arc<dyn Device>>,
    /// Why each device that was asked for is not among them. These are in the log too.
    pub errors: Vec<Error>,
}

/// Opens every device. Each call opens them anew, so a process calls it once.
pub fn open() -> Opened {
    start_log();
    let mut opened = Opened::default();
    for device in [open_board(setting("GATECL_BOARD").as_deref()).map(|it| Arc::new(it) as _), open_cpu()] {
        match device {
            Ok(device) => opened.devices.push(device),
            Err(error) => {
                tracing::error!("{error}");
                opened.errors.push(error);
            }
        }
    }
    opened
}

/// A variable of the environment. One that is empty counts as not set.
fn setting(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// Sends the log to standard error, as far as `GATECL_LOG` lets it through. Errors pass by default.
pub fn start_log() {
    let (filter, mistake) = match setting("GATECL_LOG").map(|it| it.parse::<Targets>()) {
        Some(Ok(filter)) => (filter, None),
        other => (Targets::new().with_default(LevelFilter::ERROR), other.and_then(Result::err)),
    };
    let lines = tracing_subscriber::fmt::layer().without_time().with_writer(std::io::stderr);
    // A second call finds the first one's subscriber in place.
    if tracing_subscriber::registry().with(lines).with(filter).try_init().is_ok()
        && let Some(mistake) = mistake
    {
        tracing::error!("GATECL_LOG is not a filter: {mistake}");
    }
}
