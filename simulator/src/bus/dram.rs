//! The time that a DRAM and its controller take for each beat.

use gatecl_boards::Dram as Timing;

/// The cycles' worth of commands that the shell queues.
const QUEUED_CYCLES: u64 = 8;
/// A write is answered once it is queued, as later reads queue behind it.
pub const RESPONSE_CYCLES: u64 = 6;

pub struct Dram {
    timing: Timing,
    free_at: u64,
    wrote: bool,
    is_in_write: bool,
    bank: u64,
    open_rows: Vec<u64>,
}

impl Dram {
    pub fn new(timing: Timing) -> Dram {
        Dram {
            timing,
            free_at: 0,
            wrote: false,
            is_in_write: false,
            bank: 0,
            open_rows: vec![u64::MAX; timing.banks as usize],
        }
    }

    /// Whether its queue has room for a read's burst, and for a write's beat. A write's burst keeps its turn.
    pub fn takes(&self, cycle: u64) -> [bool; 2] {
        let has_room = self.free_at <= cycle + QUEUED_CYCLES;
        [has_room && (!self.is_in_write || self.free_at <= cycle), has_room]
    }

    /// Gives the cycles until its first beat is served, and those that each takes.
    pub fn read(&mut self, cycle: u64, address: u64, beats: u64) -> (u64, u64) {
        self.serve(cycle, address, false, false);
        let (wait, each) = (self.free_at - cycle, u64::from(self.timing.beat_cycles));
        self.free_at += (beats - 1) * each;
        (wait, each)
    }

    pub fn write(&mut self, cycle: u64, address: u64, (has_bytes, is_partial): (bool, bool), is_last: bool) {
        self.is_in_write = !is_last;
        if has_bytes {
            self.serve(cycle, address, true, is_partial);
        }
    }

    fn serve(&mut self, cycle: u64, address: u64, writes: bool, is_partial: bool) {
        let Timing { row_bytes, banks, beat_cycles, turn_cycles, bank_cycles, row_cycles, merge_cycles } =
            self.timing;
        let row = address / u64::from(row_bytes);
        let bank = row % u64::from(banks);
        let changes = [
            (std::mem::replace(&mut self.wrote, writes) != writes, turn_cycles),
            (std::mem::replace(&mut self.bank, bank) != bank, bank_cycles),
            (std::mem::replace(&mut self.open_rows[bank as usize], row) != row, row_cycles),
            (is_partial, merge_cycles),
        ];
        let cycles = beat_cycles + changes.iter().filter(|it| it.0).map(|it| it.1).sum::<u32>();
        self.free_at = self.free_at.max(cycle) + u64::from(cycles);
    }
}
