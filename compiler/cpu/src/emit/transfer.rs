//! Channels. The device keeps them, and the code calls it for each item, one work-item at a time.

use std::mem::offset_of;

use gatecl_bitstreams::{CpuTile, Transferred};
use gatecl_ir::Value;

use super::Emitter;
use crate::text::{Ty, commas};

impl Emitter<'_> {
    pub(super) fn transfer(
        &mut self,
        value: Value,
        channel: Value,
        sent: &[Value],
        received: u32,
        waits: bool,
    ) {
        let (word, bytes) = (Ty::scalar(self.inst(value).ty), self.inst(value).ty.bytes());
        let item = self.out.allocate((bytes * received.max(sent.len() as u32)).into(), bytes.into());
        for (index, &part) in (0..).zip(sent) {
            let (part, place) = (self.first(part), self.out.advance(item, index * bytes));
            self.out.store(part, place);
        }
        let site = self.unit.analysis.transfers.binary_search(&self.origin(value)).expect("it is listed");
        let [function, endpoint] = [offset_of!(CpuTile, transfer), offset_of!(CpuTile, endpoint)]
            .map(|at| self.frame.field(self.out, at, 0));
        let function = self.out.cast("inttoptr", function, Ty::PTR);
        let arguments = [
            endpoint,
            self.first(channel),
            Ty::I32.constant(site as i128),
            Ty::I32.constant(waits.into()),
            item,
        ];
        let answer = self.out.compute(Ty::I32, format_args!("call i32 {function:#}({})", commas(arguments)));

        let abandoned = self.out.compare("icmp eq", answer, Ty::I32.constant(Transferred::Abandoned as i128));
        let goes_on = self.out.label();
        self.out.require(abandoned, goes_on);
        self.out.statement(format_args!("ret void"));
        self.out.start(goes_on);
        self.loaded = vec![self.out.resize("zext", answer, bytes as u8 * 8)];
        for index in 0..received {
            let place = self.out.advance(item, index * bytes);
            self.loaded.push(self.out.load(word, place));
        }
    }
}
