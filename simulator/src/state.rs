//! The block of memory that holds a design's pins and all of its state.

use bytemuck::{Pod, Zeroable};
use gatecl_netlist::Netlist;
use gatecl_plan::{BusPins, Header, Layout};

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

#[derive(Clone, PartialEq)]
pub struct State(Vec<Line>);

impl State {
    pub fn at_power_on(netlist: &Netlist, layout: &Layout) -> State {
        let mut state = State(vec![Line::zeroed(); layout.bytes / size_of::<Line>()]);
        layout.initialize(netlist, state.bytes_mut());
        state
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    pub fn header(&mut self) -> &mut Header {
        bytemuck::cast_mut(&mut self.0[0])
    }

    /// The control bus is number 0.
    pub fn bus(&mut self, number: usize) -> &mut BusPins {
        const LINES: usize = size_of::<BusPins>() / size_of::<Line>();
        let lines = self.0[1 + number * LINES..].first_chunk_mut::<LINES>();
        bytemuck::cast_mut(lines.expect("the state holds the pins of every bus"))
    }
}
