//! A board at the level of its registers, for what the simulator never does: lose its memory when
//! it is configured, offer no mapping, and die.
//!
//! Each kernel adds its design's hash to the word that its argument points at, unless that word is
//! `FOREVER`.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gatecl_bitstreams::{Binary, Manifest, Section};
use gatecl_boards::BoardSpec;
use gatecl_hal::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, LaunchScope, Result, Wake};

pub const FOREVER: u32 = u32::MAX;
const WINDOWS: [u32; 2] = [0, 0x100];
const DONE: u32 = 2;

/// The kernel `polite` has a `stop` register, and `deaf` has none.
pub fn design(hash: u32) -> Arc<Binary> {
    design_with(hash, "")
}

/// `keys` follow the others of `[hardware]`.
pub fn design_with(hash: u32, keys: &str) -> Arc<Binary> {
    let args = r#"args = [{ name = "word", type = "global uint*", offset = 0x10 }]"#;
    let text = format!(
        "format = 1\nboard = 'sim'\nhardware = {{ hash = {hash}, hash_offset = 0x80 {keys} }}\n\
         [[kernel]]\nname = 'polite'\nstop = 0x20\n{args}\n[[kernel]]\nname = 'deaf'\nbase = 0x100\n{args}"
    );
    Arc::new(Binary::new(Manifest::parse(&text).unwrap(), [(Section::Bitstream, vec![0])]).unwrap())
}

pub struct Model {
    info: BoardInfo,
    memory: Vec<u8>,
    registers: HashMap<u32, u32>,
    hash: u32,
    pub unplugged: Arc<AtomicBool>,
}

impl Model {
    pub fn new() -> Self {
        let info = BoardInfo {
            memory_needs_design: false,
            name: "model".into(),
            spec: BoardSpec::reference(),
            takes: Section::Bitstream,
            memory: AddressRange { start: DeviceAddress(0), size: 1 << 16 },
            enforces_ranges: false,
            configure_wipes_memory: true,
        };
        Self {
            info,
            memory: vec![0xee; 1 << 16],
            registers: HashMap::new(),
            hash: 0,
            unplugged: Arc::default(),
        }
    }

    fn register(&mut self, offset: u32) -> &mut u32 {
        self.registers.entry(offset).or_default()
    }

    fn bytes(&mut self, address: DeviceAddress, size: usize) -> &mut [u8] {
        &mut self.memory[address.0 as usize..][..size]
    }
}

impl Board for Model {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        self.memory.fill(0xee);
        self.hash = binary.manifest().hardware.as_ref().unwrap().hash.unwrap();
        self.reset()
    }

    fn reset(&mut self) -> Result<()> {
        self.registers = [(0x80, self.hash)].into();
        Ok(())
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        let value = *self.register(offset);
        if WINDOWS.contains(&offset) {
            *self.register(offset) &= !DONE;
        }
        Ok(value)
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        match offset {
            0x20 => *self.register(0) = DONE,
            _ => *self.register(offset) = value,
        }
        Ok(())
    }

    fn provide(&mut self, range: AddressRange) -> Result<Option<NonNull<u8>>> {
        self.bytes(range.start, range.size as usize).fill(0);
        Ok(None)
    }

    fn reclaim(&mut self, _: AddressRange) {}

    fn read_memory(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(self.bytes(address, bytes.len()));
        Ok(())
    }

    fn write_memory(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        self.bytes(address, bytes.len()).copy_from_slice(bytes);
        Ok(())
    }

    fn begin_launch(&mut self, _: &LaunchScope) -> Result<()> {
        Ok(())
    }

    fn end_launch(&mut self, _: &LaunchScope) -> Result<()> {
        Ok(())
    }

    fn wait_interrupt(&mut self, budget: Duration) -> Result<Wake> {
        if self.unplugged.load(Ordering::SeqCst) {
            return Err(ErrorKind::Unavailable.because("the board is gone"));
        }
        for base in WINDOWS {
            let (address, hash) = (DeviceAddress((*self.register(base + 0x10)).into()), self.hash);
            let word = u32::from_le_bytes(self.bytes(address, 4).try_into().unwrap());
            if *self.register(base) == 1 && word != FOREVER {
                self.write_memory(address, &(word + hash).to_le_bytes())?;
                *self.register(base) = DONE;
            }
        }
        if WINDOWS.iter().any(|&base| *self.register(base) == DONE) {
            return Ok(Wake::Interrupt);
        }
        std::thread::sleep(budget);
        Ok(Wake::BudgetSpent)
    }

    fn now(&self) -> u64 {
        0
    }
}
