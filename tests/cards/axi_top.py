"""gatecl's top for a Kria or an Alveo, between cocotbext-axi's master and memories, which all stall at random."""

import itertools

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiResp, AxiSlave
from cocotbext.axi.sparse_memory import SparseMemory
from server import FOLDER, Card, pauses


class Memory:
    def __init__(self, card):
        self.card, self.bytes = card, SparseMemory(1 << 40)

    def note(self):
        self.card.activity += 1
        if self.card.state == "f":
            raise OSError("the memory fails")

    async def read(self, address, length):
        self.note()
        return self.bytes.read(address, length)

    async def write(self, address, data):
        self.note()
        self.card.writes += 1
        self.bytes.write(address, data)


class Top(Card):
    activity = writes = 0

    def __init__(self, pins):
        self.pins, self.memory = pins, Memory(self)
        clocking = pins.ap_clk, pins.ap_rst_n
        self.master = AxiLiteMaster(AxiLiteBus.from_prefix(pins, "s_axi_control"), *clocking, reset_active_level=False)
        ports = [
            AxiSlave(AxiBus.from_prefix(pins, name), *clocking, self.memory, reset_active_level=False)
            for name in (FOLDER / "ports").read_text().split()
        ]
        seeds = itertools.count()
        for bus in [self.master, *ports]:
            reads, writes = bus.read_if, bus.write_if
            for channel in [reads.ar_channel, reads.r_channel, writes.aw_channel, writes.w_channel, writes.b_channel]:
                channel.set_pause_generator(pauses(next(seeds)))
                channel.queue_occupancy_limit = 8

    async def power_on(self):
        for level in [0, 1]:
            self.pins.ap_rst_n.value = level
            await ClockCycles(self.pins.ap_clk, 30)

    async def read(self, offset):
        answer = await self.master.read(int(offset, 16), 4)
        assert answer.resp == AxiResp.OKAY
        return answer.data[::-1].hex()

    async def write(self, offset, value):
        assert (await self.master.write(int(offset, 16), int(value, 16).to_bytes(4, "little"))).resp == AxiResp.OKAY

    def fetch(self, address, size):
        return self.memory.bytes.read(int(address, 16), int(size, 16)).hex()

    def store(self, address, data):
        self.memory.bytes.write(int(address, 16), bytes.fromhex(data))

    def poll(self):
        return str(int(self.pins.interrupt.value == 1 and self.state != "d"))


@cocotb.test()
async def serve(pins):
    Clock(pins.ap_clk, 4, "ns").start()
    top = Top(pins)
    await top.power_on()
    await top.serve()
