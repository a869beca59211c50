//! Gets a session with the shell on a board: at first, and again after each load.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};

use gatecl_boards::Link;

use super::ethernet::Datagrams;
use super::serial::SerialLine;
use super::session::{Session, Wire};
use super::{in_use, locate, unavailable};
use crate::Result;

const RETRY: Duration = Duration::from_millis(50);

/// Keeps other processes of this machine from the board, also while a load takes its port away.
pub(super) struct Connection {
    link: Link,
    _claim: UnixDatagram,
}

impl Connection {
    pub fn claim(link: &Link) -> Result<Self> {
        let place = crc32fast::hash(locate::place(link)?.as_bytes());
        let name = SocketAddr::from_abstract_name(format!("gatecl/board/{place:08x}"));
        let claim = name.and_then(|it| UnixDatagram::bind_addr(&it)).map_err(|_| in_use())?;
        Ok(Self { link: link.clone(), _claim: claim })
    }

    fn wire(&self) -> Result<Box<dyn Wire>> {
        Ok(match &self.link {
            Link::Serial(serial) => Box::new(SerialLine::open(&locate::port(serial)?, serial.baud)?),
            Link::Ethernet(ethernet) => Box::new(Datagrams::open(locate::address(ethernet)?)?),
            _ => unreachable!("no other link leads to a shell"),
        })
    }

    pub fn greet(&self, patience: Duration) -> Result<Option<Session>> {
        Session::greet(self.wire()?, 0, patience)
    }

    /// A loader takes a USB port from Linux and gives it back as a new one, and a network link has to come up again.
    pub fn greet_after_load(&self, epoch: u32, patience: Duration) -> Result<Session> {
        let began = Instant::now();
        loop {
            match self
                .wire()
                .and_then(|wire| Session::greet(wire, epoch, patience.saturating_sub(began.elapsed())))
            {
                Err(_) if began.elapsed() + RETRY < patience => std::thread::sleep(RETRY),
                outcome => {
                    return outcome?
                        .ok_or_else(|| unavailable(format!("the design is loaded, but {}", self.silence())));
                }
            }
        }
    }

    /// With what to check.
    pub fn silence(&self) -> String {
        match &self.link {
            Link::Ethernet(link) => format!(
                "nothing answers at {}: check that the binary was built for that address, that the cable leads to a \
                 gigabit port, and that this machine has an address in the same subnet",
                locate::address(link).map_or_else(|it| it.message, |it| it.to_string())
            ),
            _ => "no design answers on its serial port: check that no terminal has it open, and the `baud`"
                .into(),
        }
    }
}
