//! Frames in UDP datagrams. The socket is connected, so it sends to the board alone, and hears nobody else.

use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable, WouldBlock};
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::AsFd;
use std::time::Duration;

use gatecl_boards::frames::{ETHERNET_WAITING_WORDS, HEADER_WORDS, MAX_DATA_WORDS};

use super::session::Wire;
use super::{cannot, is_readable};
use crate::Result;

/// At a gigabit, they last a fifth of a millisecond.
const WINDOW: usize = 16;
const _: () = assert!(WINDOW * (HEADER_WORDS + MAX_DATA_WORDS) < ETHERNET_WAITING_WORDS);
const LEAST_WAIT: Duration = Duration::from_millis(4);

pub(super) struct Datagrams(UdpSocket);

impl Datagrams {
    pub fn open(board: SocketAddrV4) -> Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0));
        let socket = socket.and_then(|it| it.connect(board).and(it.set_nonblocking(true)).map(|()| it));
        socket.map(Self).map_err(cannot(format!("reach {board}")))
    }
}

/// While a design loads the link is down, and those errors are losses like any other.
fn unless_lost<T>(outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error)
            if [WouldBlock, ConnectionRefused, HostUnreachable, NetworkUnreachable, NetworkDown]
                .contains(&error.kind()) =>
        {
            Ok(None)
        }
        outcome => outcome.map(Some).map_err(cannot("use the network")),
    }
}

impl Wire for Datagrams {
    fn send(&mut self, frame: &[u8]) -> Result<()> {
        unless_lost(self.0.send(frame)).map(drop)
    }

    fn receive(&mut self, limit: Duration) -> Result<Option<Vec<u8>>> {
        let mut bytes = [0; 2048];
        let count =
            if is_readable(self.0.as_fd(), limit)? { unless_lost(self.0.recv(&mut bytes))? } else { None };
        Ok(count.map(|count| bytes[..count].to_vec()))
    }

    fn least_wait(&self) -> Duration {
        LEAST_WAIT
    }

    fn window(&self) -> usize {
        WINDOW
    }
}
