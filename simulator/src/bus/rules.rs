//! The rules of AXI that hold for every channel.

use gatecl_plan::{AddressPins, BusPins};

pub struct Breach {
    /// Such as `ARVALID`.
    pub signal: String,
    pub rule: String,
}

#[cold]
pub fn breach<T>(channel: &str, signal: &str, rule: impl ToString) -> Result<T, Breach> {
    Err(Breach { signal: format!("{channel}{signal}"), rule: rule.to_string() })
}

/// What a channel carries beside its handshake.
pub trait Payload {
    /// The name of a signal in which the two differ.
    fn difference(&self, other: &Self) -> Option<&'static str>;
}

fn first_change<const N: usize>(signals: [(&'static str, bool); N]) -> Option<&'static str> {
    signals.into_iter().find(|&(_, changed)| changed).map(|(name, _)| name)
}

impl Payload for AddressPins {
    fn difference(&self, other: &Self) -> Option<&'static str> {
        first_change([
            ("ADDR", self.addr != other.addr),
            ("LEN", self.len != other.len),
            ("SIZE", self.size != other.size),
            ("BURST", self.burst != other.burst),
            ("ID", self.id != other.id),
        ])
    }
}

#[derive(Clone, Copy)]
pub struct WriteBeat {
    pub data: [u8; 128],
    pub strobe: u128,
    pub last: bool,
}

impl WriteBeat {
    pub fn on(pins: &BusPins) -> WriteBeat {
        let strobe = u128::from(pins.wstrb[0]) | u128::from(pins.wstrb[1]) << 64;
        WriteBeat { data: pins.wdata, strobe, last: pins.wlast != 0 }
    }
}

impl Payload for WriteBeat {
    fn difference(&self, other: &Self) -> Option<&'static str> {
        let byte_changed = |&at: &usize| self.strobe >> at & 1 != 0 && self.data[at] != other.data[at];
        first_change([
            ("STRB", self.strobe != other.strobe),
            ("DATA", self.data != other.data && (0..128).any(|at| byte_changed(&at))),
            ("LAST", self.last != other.last),
        ])
    }
}

#[derive(Clone, Copy)]
pub struct Response {
    pub data: u32,
    pub code: u64,
}

impl Payload for Response {
    fn difference(&self, other: &Self) -> Option<&'static str> {
        first_change([("DATA", self.data != other.data), ("RESP", self.code != other.code)])
    }
}

/// Watches a channel that the design drives.
pub struct Watch<P> {
    channel: &'static str,
    /// What was on offer in the last cycle, and was not taken.
    waiting: Option<P>,
}

impl<P: Payload> Watch<P> {
    pub fn new(channel: &'static str) -> Self {
        Watch { channel, waiting: None }
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Whether there is a handshake in this cycle.
    #[inline]
    pub fn sees(&mut self, valid: u64, ready: u64, payload: impl Fn() -> P) -> Result<bool, Breach> {
        if self.waiting.is_some() || valid > ready {
            self.hold((valid != 0).then(payload), ready != 0)?;
        }
        Ok(valid & ready != 0)
    }

    #[inline(never)]
    fn hold(&mut self, offered: Option<P>, taken: bool) -> Result<(), Breach> {
        match (&self.waiting, &offered) {
            (Some(_), None) => return breach(self.channel, "VALID", "VALID must stay high until READY"),
            (Some(before), Some(now)) => {
                if let Some(signal) = before.difference(now) {
                    return breach(self.channel, signal, "it must not change while VALID waits for READY");
                }
            }
            _ => {}
        }
        self.waiting = offered.filter(|_| !taken);
        Ok(())
    }
}
