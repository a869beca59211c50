//! One line on the terminal, for launches that run long.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const FIRST_AFTER: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(250);
const ERASE_LINE: &str = "\r\x1b[K";

/// The line goes when this is dropped.
pub struct Progress {
    began: Instant,
    first_cycle: u64,
    /// When the line was last due, and the cycle then.
    last: Option<(Instant, u64)>,
    is_shown: bool,
}

impl Progress {
    pub fn new(cycle: u64) -> Progress {
        Progress { began: Instant::now(), first_cycle: cycle, last: None, is_shown: false }
    }

    pub fn update(&mut self, cycle: u64, kernel: &str) {
        let (then, cycle_then) = self.last.unwrap_or((self.began, self.first_cycle));
        let interval = then.elapsed();
        if interval < if self.last.is_some() { INTERVAL } else { FIRST_AFTER } {
            return;
        }
        (self.last, self.is_shown) = (Some((Instant::now(), cycle)), std::io::stderr().is_terminal());
        let [done, rate] =
            [(cycle - self.first_cycle) as f64, (cycle - cycle_then) as f64 / interval.as_secs_f64()];
        let (seconds, done, rate) = (self.began.elapsed().as_secs(), done / 1e6, rate / 1e6);
        let kernel: String = kernel.chars().filter(|it| !it.is_control()).take(16).collect();
        self.show(&format!(
            "gatecl: {kernel}: {done:.1} million cycles in {seconds} s, {rate:.2} million a second"
        ));
    }

    fn show(&self, line: &str) {
        if self.is_shown {
            _ = std::io::stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
