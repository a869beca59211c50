//! Damaged conversations never make either end of the protocol panic or hang.
//! `FUZZ_SECONDS` makes the test go on for that much of the processors' time, the daemon's included.

mod running;

use std::io::{Read, Write};
use std::net::Shutdown;

use fastrand::Rng;
use gatecl_hal::{ErrorKind, NdRange, Shape};
use gatecl_wire::{
    self as wire, Call, LaunchTask, Operand, Part, Piece, Reply, Request, Status, Task, Welcome,
};
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::running::{Daemon, piece, request, submit};

/// The decoder alone is far quicker than a daemon's session.
const DECODINGS_PER_SESSION: u64 = 100;

fn calls() -> Vec<u8> {
    let part = Part { buffer: 1, offset: 16, size: 32 };
    let launch = || {
        let args = vec![Operand::Buffer(Some(part)), Operand::Value(vec![1; 4])];
        LaunchTask { program: 6, kernel: 0, range: NdRange::linear(9), args, printf: Some(part) }
    };
    let calls = [
        Call::Allocate { device: 0, size: 4096, bank: None },
        submit(Task::Write(Piece { extent: [4, 2, 2], ..piece(1, 0) })),
        submit(Task::Fill { to: part, pattern: vec![1, 2] }),
        Call::Submit { device: 0, after: vec![2, 3], task: Task::Read(piece(1, 300)) },
        submit(Task::Copy { from: 1, to: 1, shape: Shape::linear(0, 200, 100) }),
        Call::Load { device: 0 },
        submit(Task::Launch(launch())),
        submit(Task::Batch { launches: vec![launch(), launch()], budget: Some(9) }),
        Call::Hold { device: 0 },
        Call::Status,
    ];
    let mut bytes = Vec::new();
    for (handle, call) in (1..).zip(calls) {
        wire::write_frame(&mut bytes, &request(handle, call), &[7; 16]).unwrap();
    }
    bytes
}

/// A welcome, and a reply with a status.
fn answers(daemon: &Daemon) -> Vec<u8> {
    let (connection, mut bytes) = (daemon.connect(true), Vec::new());
    let welcome = Welcome { devices: vec![connection.devices[0].info().clone()], ..Welcome::default() };
    let reply = Reply { call: 1, outcome: Err(ErrorKind::Fault.because("a cause")) };
    let status = postcard::to_stdvec(&connection.status().unwrap()).unwrap();
    wire::write_frame(&mut bytes, &welcome, &[]).unwrap();
    wire::write_frame(&mut bytes, &reply, &status).unwrap();
    bytes
}

fn damaged(whole: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..random.usize(1..5) {
        let at = random.usize(..bytes.len() - 9);
        match random.u8(..4) {
            0 => bytes[at..][..random.usize(1..10)].fill(0xff),
            1 => bytes[at] = random.u8(..8),
            _ => bytes[at] = random.u8(..),
        }
    }
    bytes
}

/// Whether all of both decodes.
fn decode(mut calls: &[u8], mut answers: &[u8]) -> bool {
    while !calls.is_empty() && wire::read_frame::<Request>(&mut calls).is_ok() {}
    let reply =
        wire::read_frame::<Welcome>(&mut answers).and_then(|_| wire::read_frame::<Reply>(&mut answers));
    reply.is_ok_and(|(_, status)| postcard::from_bytes::<Status>(&status).is_ok()) && calls.is_empty()
}

#[test]
fn damaged_conversations() {
    let daemon = Daemon::start();
    let (calls, answers, mut random) = (calls(), answers(&daemon), Rng::with_seed(1));
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |it| it.parse().unwrap());
    let clocks =
        [0, daemon.child.id()].map(|id| ClockId::pid_cpu_clock_id(Pid::from_raw(id as i32)).unwrap());
    let (mut sessions, mut whole) = (0, 0);
    while sessions < 1000 || clocks.iter().map(|it| it.now().unwrap().tv_sec()).sum::<i64>() < seconds {
        let mut stream = daemon.raw();
        _ = stream.write_all(&damaged(&calls, &mut random)).and_then(|()| stream.shutdown(Shutdown::Write));
        for _ in 0..DECODINGS_PER_SESSION {
            whole += u64::from(decode(&damaged(&calls, &mut random), &damaged(&answers, &mut random)));
        }
        _ = stream.read_to_end(&mut Vec::new());
        sessions += 1;
    }
    let decodings = sessions * DECODINGS_PER_SESSION;
    println!("{sessions} conversations with a daemon, and {decodings} with the decoder, {whole} accepted");
    assert!((decodings / 100..decodings / 2).contains(&whole), "the damage does not reach both outcomes");
    // A session that panicked or hung would still be listed.
    let status = daemon.connect(true).status().unwrap();
    assert_eq!((status.clients, status.boards[0].driver.memory_used), (Vec::new(), 0));
}
