//! Damaged files never make a reader panic, and what it accepts is sound.
//! `FUZZ_SECONDS` makes each test go on for that much of the processor's time.

use fastrand::Rng;
use gatecl_bitstreams::{Binary, Bitfile, Manifest, Section, Xclbin};
use gatecl_netlist::{Circuit, Netlist};
use nix::time::ClockId;

const MANIFESTS: [&str; 3] = [
    include_str!("../../tests/acceptance/own_rtl/blend.toml"),
    r#"format = 1
    board = "sim"
    printf = ["%d"]
    hardware = { hash = 7, hash_offset = 16, parameters = { A = -1 } }
    [[kernel]]
    name = "k"
    base = 256
    required_group_size = [1, 2, 4]
    local_size = [80, 84, 88]
    cycles = 24
    printf = { offset = 96, size_offset = 104 }
    faults = [{ kind = "deadlock", file = "k.cl", line = 5 }]
    args = [
        { name = "a", type = "constant float4* restrict", offset = 40, size_offset = 48, overlap_offset = 52 },
        { name = "b", type = "struct pair", size = 6, offset = 56 },
        { name = "c", type = "local int*", offset = 64, max_size = 64 },
    ]"#,
    r#"format = 1
    stage = "object"
    cpu = { triple = "t", model = "m", features = ["f"] }
    kernel = [{ name = "k", args = [{ name = "i", type = "read_only image2d_t" }] }]"#,
];
const METADATA: &str = r#"<?xml version="1.0"?><project><!-- c --><kernel name="scale" hwControlProtocol="ap_ctrl_chain">
    <arg name="data" addressQualifier="1" id="0" size="0x8" offset="0x10" type="unsigned int*"/>
    <arg name="by" addressQualifier="0" id="1" size="0x4" hostSize="2" offset="0x1C" type="uint16_t"/>
    <arg name="wide" addressQualifier="0" id="2" size="12" offset="36" type="ap_uint&lt;96>"/>
    </kernel><kernel name="tick" language="c"/></project>"#;
const AMD: &[u8] =
    b"\0\x09\x0f\xf0\x0f\xf0\x0f\xf0\x0f\xf0\0\0\x01a\0\x02d\0b\0\x0c7z020clg400\0c\0\x01\0d\0\x01\0\
    e\0\0\0\x0c\xff\xff\xff\xff\xaa\x99\x55\x66\x20\0\0\0";
const LATTICE: &[u8] = b"\xff\0Part\0\xff\xff\xff\xbd\xb3\x3b\0\0\0\xe2\0\0\0\x41\x11\x30\x43\x22\0\0\0";
const NUMBERS: [u64; 9] = [0, 1, 3, 0xff, 0xffff, 0x7fff_ffff, 0xffff_fffc, 0xffff_ffff, u64::MAX];

/// Changes bytes, numbers in binary and in text, and the order of runs.
fn damaged(whole: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..1 + random.usize(..6).saturating_sub(2) {
        let mut run = |bytes: &[u8]| {
            let start = random.usize(..=bytes.len());
            start..bytes.len().min(start + random.usize(..=40))
        };
        let (place, other) = (run(&bytes), bytes[run(&bytes)].to_vec());
        let number = NUMBERS[random.usize(..NUMBERS.len())];
        let exactly = |size: usize| place.start..bytes.len().min(place.start + size);
        let (place, new) = match random.u8(..8) {
            0 => (place, Vec::new()),
            1 => (exactly(0), other),
            2 => (place, other),
            3 => (exactly(4), number.to_le_bytes()[..4].into()),
            4 => (exactly(8), number.to_le_bytes().into()),
            5 => match bytes[place.start..].iter().position(u8::is_ascii_digit).map(|at| place.start + at) {
                Some(first) => {
                    let digits = bytes[first..].iter().take_while(|it| it.is_ascii_digit()).count();
                    (first..first + digits, number.to_string().into())
                }
                None => (place.start..bytes.len(), Vec::new()),
            },
            6 => (exactly(1), vec![random.u8(..8)]),
            _ => (exactly(1), vec![random.u8(..)]),
        };
        bytes.splice(place, new);
    }
    bytes
}

/// `attempt` gives whether its input was accepted.
fn fuzz(mut attempt: impl FnMut(&mut Rng) -> bool) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |it| it.parse().unwrap());
    let (mut random, mut inputs, mut accepted) = (Rng::with_seed(1), 0_u64, 0);
    while inputs % 20_000 != 0
        || inputs == 0
        || ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap().tv_sec() < seconds
    {
        accepted += u64::from(attempt(&mut random));
        inputs += 1;
    }
    println!("{}: {inputs} inputs, {accepted} accepted", std::thread::current().name().unwrap_or_default());
    assert!((inputs / 50..inputs * 9 / 10).contains(&accepted), "the damage does not reach both outcomes");
}

/// Each of `parts` is damaged in its turn, and otherwise the whole file that `join` makes of them.
fn damaged_in_parts<const N: usize>(
    parts: [&[u8]; N],
    join: fn([Vec<u8>; N]) -> Vec<u8>,
    random: &mut Rng,
) -> Vec<u8> {
    let mut parts = parts.map(<[u8]>::to_vec);
    let Some(part) = parts.get_mut(random.usize(..=N)) else { return damaged(&join(parts), random) };
    *part = damaged(part, random);
    join(parts)
}

fn netlist() -> Vec<u8> {
    let circuit = Circuit::default();
    let (data, push, clear) = (circuit.input("data", 8), circuit.input("push", 1), circuit.input("clear", 1));
    let queue = circuit.fifo("queue", 4, push, &[data.plus(1).delayed(clear), push], clear);
    queue.pop.drive(queue.not_empty);
    circuit.output("out", push.mux(queue.head[0], data ^ data.above(3).resize(8)));
    circuit.finish("seed").to_bytes()
}

/// Without its hash.
fn gclbin(sections: [Vec<u8>; 2]) -> Vec<u8> {
    let mut bytes = [&b"\x89GCLBIN\n\x01"[..], &[0; 11]].concat();
    for (tag, section) in (0_u32..).zip(sections) {
        bytes.extend([&tag.to_le_bytes()[..], &section.len().to_le_bytes(), &section].concat());
    }
    bytes
}

fn xclbin(sections: [Vec<u8>; 3]) -> Vec<u8> {
    let mut bytes = [&b"xclbin2\0"[..], &[0; 440], &3_u64.to_le_bytes()].concat();
    let mut at = bytes.len() + 3 * 40;
    for (kind, section) in [0, 2, 8].into_iter().zip(&sections) {
        bytes.extend([kind, 0, 0, at, section.len()].map(usize::to_le_bytes).as_flattened());
        at += section.len();
    }
    bytes[304..312].copy_from_slice(&at.to_le_bytes());
    [bytes, sections.concat()].concat()
}

#[test]
fn gclbin_files() {
    let netlist = netlist();
    MANIFESTS.iter().for_each(|text| _ = Manifest::parse(text).unwrap());
    fuzz(|random| {
        let manifest = MANIFESTS[random.usize(..MANIFESTS.len())].as_bytes();
        let mut bytes = damaged_in_parts([manifest, &netlist], gclbin, random);
        // The right length and hash let the damage through to the sections.
        let length = bytes.len() + 32;
        if let Some(field) = bytes.get_mut(12..20) {
            field.copy_from_slice(&length.to_le_bytes());
        }
        bytes.extend(*blake3::hash(&bytes).as_bytes());
        let Ok(binary) = Binary::parse(bytes) else { return false };
        assert_eq!(Manifest::parse(&binary.manifest().to_toml()).as_ref(), Ok(binary.manifest()));
        binary.section(Section::Netlist).is_some_and(|bytes| Netlist::from_bytes(bytes).is_ok())
    });
}

#[test]
fn xclbin_files() {
    let mut layout = 2_u64.to_le_bytes().to_vec();
    for (name, address) in [("scale:scale_1", 0xa002_0000_u64), ("tick:tick_1", 0xa001_0000)] {
        layout.extend([1, address].map(u64::to_le_bytes).as_flattened());
        layout.extend(format!("{name:\0<64}").bytes());
    }
    fuzz(|random| {
        let bytes = damaged_in_parts([AMD, METADATA.as_bytes(), &layout], xclbin, random);
        let control_address = random.bool().then_some(0xa000_0000);
        let Ok(binary) = Xclbin::parse(&bytes).and_then(|it| it.to_binary("sim", control_address, false))
        else {
            return false;
        };
        assert_eq!(Binary::parse(binary.bytes()).as_ref().map(Binary::manifest), Ok(binary.manifest()));
        true
    });
}

#[test]
fn bit_files() {
    fuzz(|random| {
        let (whole, part) = if random.bool() { (AMD, "xc7z020clg400-1") } else { (LATTICE, "LFE5U-85F") };
        let bytes = damaged(whole, random);
        let Ok(file) = Bitfile::parse(&bytes) else { return false };
        assert!(!file.payload.is_empty() && bytes.ends_with(file.payload));
        file.check_part("board", Some(part)).is_ok()
    });
}
