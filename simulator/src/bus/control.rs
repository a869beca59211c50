//! The host's end of the AXI4-Lite control bus, with one transfer at a time.

use gatecl_plan::BusPins;

use super::rules::{Breach, Response, Watch, breach};
use super::stalls::{Channel, Stalls, may_move};

#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    Read { offset: u32 },
    Write { offset: u32, value: u32 },
}

pub struct Control {
    transfer: Option<Transfer>,
    /// Whether the design has yet to take what AR, AW and W carry.
    unsent: [bool; 3],
    r: Watch<Response>,
    b: Watch<Response>,
    response: Option<Response>,
}

impl Control {
    pub fn new(pins: &mut BusPins) -> Control {
        (pins.ar.valid, pins.aw.valid, pins.wvalid, pins.rready, pins.bready) = (0, 0, 0, 0, 0);
        Control { transfer: None, unsent: [false; 3], r: Watch::new("R"), b: Watch::new("B"), response: None }
    }

    pub(super) fn begin(&mut self, transfer: Transfer, pins: &mut BusPins, stalls: &mut Option<Stalls>) {
        (self.transfer, self.response) = (Some(transfer), None);
        match transfer {
            Transfer::Read { offset } => (pins.ar.addr, self.unsent) = (offset.into(), [true, false, false]),
            Transfer::Write { offset, value } => {
                (pins.aw.addr, pins.wlast, self.unsent) = (offset.into(), 1, [false, true, true]);
                pins.wdata[..4].copy_from_slice(&value.to_le_bytes());
            }
        }
        self.drive(pins, stalls);
    }

    /// The data and the response code of the transfer, once it is over.
    pub fn response(&self) -> Option<(u32, u64)> {
        self.response.map(|it| (it.data, it.code))
    }

    #[inline]
    pub(super) fn is_active(&self, pins: &BusPins) -> bool {
        self.transfer.is_some() || pins.rvalid | pins.bvalid != 0
    }

    #[inline(never)]
    pub(super) fn serve(&mut self, pins: &mut BusPins, stalls: &mut Option<Stalls>) -> Result<(), Breach> {
        let data = u32::from_le_bytes([0, 1, 2, 3].map(|at| pins.rdata[at]));
        let awaited = self.transfer.filter(|_| self.unsent == [false; 3]);
        let [reads, writes] = [true, false]
            .map(|read| awaited.is_some_and(|transfer| matches!(transfer, Transfer::Read { .. }) == read));
        if pins.rvalid != 0 && !reads {
            return breach("R", "VALID", "read data must come after the handshake of its address");
        }
        if pins.bvalid != 0 && !writes {
            return breach("B", "VALID", "a response must come after the handshakes of its address and data");
        }
        for (watch, valid, ready, response) in [
            (&mut self.r, pins.rvalid, pins.rready, Response { data, code: pins.rresp }),
            (&mut self.b, pins.bvalid, pins.bready, Response { data: 0, code: pins.bresp }),
        ] {
            if watch.sees(valid, ready, || response)? {
                (self.transfer, self.response) = (None, Some(response));
            }
        }
        let taken = [pins.ar.valid & pins.ar.ready, pins.aw.valid & pins.aw.ready, pins.wvalid & pins.wready];
        self.unsent.iter_mut().zip(taken).for_each(|(unsent, taken)| *unsent &= taken == 0);
        self.drive(pins, stalls);
        Ok(())
    }

    fn drive(&self, pins: &mut BusPins, stalls: &mut Option<Stalls>) {
        for (valid, unsent) in
            [&mut pins.ar.valid, &mut pins.aw.valid, &mut pins.wvalid].into_iter().zip(self.unsent)
        {
            *valid = (unsent && (*valid != 0 || may_move(stalls, Channel::Control))).into();
        }
        let ready = (self.transfer.is_some() && may_move(stalls, Channel::Control)).into();
        (pins.rready, pins.bready) = (ready, ready);
    }
}
