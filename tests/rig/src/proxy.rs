//! The other end of QEMU's `x-pci-proxy-dev`. A message is its kind, its size and its body.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::config_space::{self, ConfigSpace};
use crate::guest::Guest;

const RETURN: u64 = 1;
const CONFIG_WRITE: u64 = 2;
const CONFIG_READ: u64 = 3;
const BAR_WRITE: u64 = 4;
const BAR_READ: u64 = 5;
const DEVICE_RESET: u64 = 7;

/// The byte of the configuration space through which the guest's script speaks to the card's simulation.
const TEST_BYTE: usize = 0x80;

/// What stands behind a PCI card's configuration space.
pub trait Function {
    fn config(&mut self) -> &mut ConfigSpace;

    fn is_dead(&self) -> bool {
        false
    }

    fn reset(&mut self) -> Result<()>;

    fn read(&mut self, address: u64, size: usize) -> Result<u64>;

    fn write(&mut self, address: u64, bytes: &[u8], guest: &mut Guest) -> Result<()>;

    fn hear(&mut self, _letter: char) -> Result<()> {
        Ok(())
    }

    /// The milliseconds until it wants to `run`, if it does.
    fn patience(&self) -> Option<u8>;

    fn run(&mut self) -> Result<()>;

    fn update_interrupt(&mut self, guest: &mut Guest) -> Result<()>;
}

pub fn serve(functions: Vec<Box<dyn Function>>, folder: &Path) -> Result<()> {
    let listen = |name: &str| UnixListener::bind(folder.join(name));
    let qtest = listen("qtest")?;
    let sockets =
        (0..functions.len()).map(|at| listen(&format!("card{at}"))).collect::<Result<Vec<_>, _>>()?;
    println!("ready");
    let mut cards = Vec::new();
    for (function, socket) in functions.into_iter().zip(sockets) {
        cards.push((function, socket.accept()?.0));
    }
    let memory = File::options().read(true).write(true).open(folder.join("memory"))?;
    let mut guest = Guest { memory, qtest: BufReader::new(qtest.accept()?.0) };
    loop {
        let patience = cards.iter().filter_map(|(card, _)| card.patience()).min();
        let mut files: Vec<_> = cards.iter().map(|it| PollFd::new(it.1.as_fd(), PollFlags::POLLIN)).collect();
        poll(&mut files, PollTimeout::from(patience))?;
        let asked: Vec<_> = files.iter().map(|file| file.any() == Some(true)).collect();
        for ((card, stream), asked) in cards.iter_mut().zip(asked) {
            if asked {
                answer(&mut **card, stream, &mut guest)?;
            }
            if card.patience().is_some() {
                card.run()?;
                card.update_interrupt(&mut guest)?;
            }
        }
    }
}

fn answer(card: &mut dyn Function, stream: &mut UnixStream, guest: &mut Guest) -> Result<()> {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let (mut header, mut body) = ([0; 16], [0; 256]);
    stream.read_exact(&mut header)?;
    stream.read_exact(&mut body[..number(&header[8..]) as usize])?;
    let (at, length) = (number(&body[..4]) as usize, number(&body[8..12]) as usize);
    let (address, size) = (number(&body[..8]), number(&body[16..20]) as usize);
    let mut value = 0;
    match number(&header[..4]) {
        CONFIG_READ if card.is_dead() => value = u64::MAX >> (64 - 8 * length),
        BAR_READ if card.is_dead() => value = u64::MAX >> (64 - 8 * size),
        CONFIG_WRITE | BAR_WRITE if card.is_dead() => {}
        CONFIG_READ => value = card.config().read(at, length),
        CONFIG_WRITE if at == config_space::RESET => card.reset()?,
        CONFIG_WRITE if at == TEST_BYTE => card.hear(body[4].into())?,
        CONFIG_WRITE => card.config().write(at, &body[4..4 + length]),
        BAR_READ => value = card.read(address, size)?,
        BAR_WRITE => card.write(address, &body[8..8 + size], guest)?,
        DEVICE_RESET => card.reset().map(|()| card.config().clear())?,
        // Of the guest's memory and of KVM's interrupts, and not answered.
        _ => return Ok(()),
    }
    card.update_interrupt(guest)?;
    Ok(stream.write_all([RETURN, 8, value].map(u64::to_le_bytes).as_flattened())?)
}
