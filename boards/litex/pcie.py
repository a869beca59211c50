"""Makes a PCIe card's shell around the module `gatecl_top`, from LitePCIe and LiteDRAM, and the files for Vivado.

BAR 0 has the top's control port in its first 64 KiB, and the registers of `Transfers` after that.
"""

from pathlib import Path
from typing import Any, ClassVar

import shell
from litedram.frontend.axi import LiteDRAMAXI2Native, LiteDRAMAXIPort
from litedram.frontend.dma import LiteDRAMDMAReader
from litepcie.core import LitePCIeEndpoint
from litepcie.frontend.dma import LitePCIeDMAReader, LitePCIeDMAWriter
from litepcie.frontend.wishbone import LitePCIeWishboneMaster
from litex.gen import LiteXModule
from litex.soc.interconnect import axi, stream, wishbone
from migen import (
    FSM,
    Case,
    Cat,
    ClockSignal,
    If,
    Instance,
    Mux,
    NextState,
    NextValue,
    ResetInserter,
    ResetSignal,
    Signal,
)

# As `card::dma` in boards/src/card.rs has them, by words.
STATUS, HOST_ADDRESS, CARD_ADDRESS, BYTES, COMMAND = range(5)
TO_CARD, TO_HOST, ABORT = 1, 2, 3
WORD_BYTES = 64
# The bit of a word's address that chooses those registers.
TRANSFERS_BIT = 14
# What is under way in the DRAM has ended after this many cycles.
SETTLING_CYCLES = 1023
TOP = "gatecl_top"
# Vivado writes a bitstream even if it misses its clock.
TIMING_CHECK = (
    "foreach check {{-setup -hold}} {{ if {{[get_property SLACK [get_timing_paths $check]] < 0}} "
    '{{ error "the design misses its clock: build it with a lower -gatecl-budget" }} }}'
)


class Link(LiteXModule):  # type: ignore[misc]
    """LitePCIe's endpoint: the host's accesses to BAR 0, and a stream from and to the host's memory."""

    def __init__(self, phy: Any) -> None:
        self.endpoint = endpoint = LitePCIeEndpoint(phy, max_pending_requests=8, endianness=phy.endianness)
        self.master = LitePCIeWishboneMaster(endpoint)
        shape = {"with_table": False, "data_width": 8 * WORD_BYTES}
        self.from_host = LitePCIeDMAReader(endpoint, endpoint.crossbar.get_master_port(read_only=True), **shape)
        self.to_host = LitePCIeDMAWriter(endpoint, endpoint.crossbar.get_master_port(write_only=True), **shape)

    def get_csrs(self, *_arguments: Any, **_options: Any) -> list[Any]:
        return []


class Transfers(LiteXModule):  # type: ignore[misc]
    """Moves any run of bytes between the host's memory and the DRAM, in whole words and with masks at its ends."""

    def __init__(self, link: Link, crossbar: Any, memory_status: Any) -> None:
        self.link, self.bus, self.aborts = link, wishbone.Interface(), Signal()
        self.host, self.card, self.size, self.command = Signal(32), Signal(32), Signal(24), Signal(2)
        self.words, self.asked, self.moved = Signal(19), Signal(19), Signal(19)
        self.fsm = FSM(reset_state="IDLE")
        self.add_registers(Cat(memory_status, ~self.fsm.ongoing("IDLE")))
        self.add_way_to_card(crossbar.get_port("write", data_width=8 * WORD_BYTES))
        self.add_way_to_host(crossbar.get_port("read", data_width=8 * WORD_BYTES))
        self.fsm.act(
            "IDLE",
            NextValue(self.words, (self.card[:6] + self.size + WORD_BYTES - 1) >> 6),
            NextValue(self.asked, 0),
            NextValue(self.moved, 0),
            Case(self.command, {TO_CARD: NextState("ASK-HOST"), TO_HOST: NextState("TELL-HOST")}),
        )
        settled = Signal(max=SETTLING_CYCLES + 1)
        self.fsm.act("ABORTED", self.aborts.eq(1), If(settled == SETTLING_CYCLES, NextState("IDLE")))
        self.sync += settled.eq(Mux(self.aborts, settled + 1, 0))
        # It stays busy, so the driver gives up on a transfer for which the host has answered a read with an error.
        answers = link.from_host.port.sink
        self.fsm.act("REFUSED", NextState("REFUSED"))
        for state in ["STORE", "FLUSH"]:
            self.fsm.act(state, If(answers.valid & answers.err, NextState("REFUSED")))
        for state in list(self.fsm.actions):
            self.fsm.act(state, If(self.command == ABORT, NextState("ABORTED")))

    def add_registers(self, status: Any) -> None:
        bus, index = self.bus, self.bus.adr[:TRANSFERS_BIT]
        written = {HOST_ADDRESS: self.host, CARD_ADDRESS: self.card, BYTES: self.size, COMMAND: self.command}
        self.sync += [
            bus.ack.eq(bus.cyc & bus.stb & ~bus.ack),
            bus.dat_r.eq(Mux(index == STATUS, status, 0)),
            self.command.eq(0),
            If(bus.ack & bus.we, Case(index, {at: it.eq(bus.dat_w) for at, it in written.items()})),
        ]

    def descriptor(self, engine: Any, start: Any, words: Any) -> Any:
        """Offers one from `start` on. Gives whether the engine has yet to send the last of its requests."""
        sink = engine.desc_sink
        self.comb += [sink.address.eq(self.host), sink.last_disable.eq(1)]
        self.sync += [
            If(sink.ready | self.aborts, sink.valid.eq(0)),
            If(start, sink.valid.eq(1), sink.length.eq(words << 6)),
        ]
        return sink.valid

    def add_way_to_card(self, port: Any) -> None:
        fsm, arriving, end = self.fsm, self.link.from_host.source, Signal(6)
        # The controller takes a write's data some cycles after its command, and cannot wait for it.
        self.queue = queue = stream.SyncFIFO([("data", 8 * WORD_BYTES), ("we", WORD_BYTES)], 32)
        is_first, is_last = self.moved == 0, self.moved == self.words - 1
        masks = [~(is_first & (self.card[:6] > at)) & ~(is_last & (end < at)) for at in range(WORD_BYTES)]
        self.sync += end.eq(self.card + self.size - 1)
        self.comb += [
            port.cmd.we.eq(1),
            port.cmd.addr.eq(self.card[6:] + self.moved),
            queue.sink.valid.eq(port.cmd.valid & port.cmd.ready),
            queue.sink.data.eq(arriving.data),
            queue.sink.we.eq(Cat(*masks)),
            queue.source.connect(port.wdata),
        ]
        fsm.act("ASK-HOST", NextState("STORE"))
        fsm.act(
            "STORE",
            port.cmd.valid.eq(arriving.valid & queue.sink.ready),
            arriving.ready.eq(queue.sink.valid),
            If(queue.sink.valid, NextValue(self.moved, self.moved + 1)),
            If((self.moved == self.words) & ~queue.source.valid, NextState("IDLE")),
        )

    def add_way_to_host(self, port: Any) -> None:
        fsm, from_host = self.fsm, self.link.from_host
        self.reader = reader = LiteDRAMDMAReader(port, fifo_depth=32)
        is_sending = self.descriptor(self.link.to_host, fsm.ongoing("TELL-HOST"), self.words)
        self.comb += reader.sink.address.eq(self.card[6:] + self.asked)
        fsm.act("TELL-HOST", NextState("LOAD"))
        fsm.act(
            "LOAD",
            reader.sink.valid.eq(self.asked != self.words),
            If(reader.sink.valid & reader.sink.ready, NextValue(self.asked, self.asked + 1)),
            reader.source.connect(self.link.to_host.sink, keep={"valid", "ready", "data"}),
            If(~is_sending, NextState("ASK-FLUSH")),
        )
        fsm.act("ABORTED", reader.source.ready.eq(1))
        # The answer to a read of STATUS could pass these writes in the hard block. A read of the host's memory cannot.
        flushes = fsm.ongoing("ASK-FLUSH")
        self.descriptor(from_host, fsm.ongoing("ASK-HOST") | flushes, Mux(flushes, 1, self.words))
        fsm.act("ASK-FLUSH", NextState("FLUSH"))
        fsm.act("FLUSH", from_host.source.ready.eq(1), If(from_host.source.valid, NextState("IDLE")))


class Card(shell.Shell):
    # DDR4 has too many delays to find for the bit-serial SERV.
    processor: ClassVar[dict[str, Any]] = {
        "cpu_type": "vexriscv",
        "cpu_variant": "minimal",
        "integrated_rom_size": 0x8000,
        "integrated_sram_size": 0x2000,
        # LiteX wants it to have some interrupt.
        "with_timer": True,
        # On a shared bus, the fetches of its last loop would keep its last store waiting for ever.
        "bus_interconnect": "crossbar",
    }
    family = "xc", "PCIe shells are for AMD's parts"

    @staticmethod
    def link_options(_settings: dict[str, Any]) -> dict[str, Any]:
        return {"with_pcie": True}

    def add_ram(self: Any, name: str, *arguments: Any, **options: Any) -> None:
        target: Any = super()
        if name != "firmware_ram":
            target.add_ram(name, *arguments, **options)

    def connect_memory(self: Any, port: Any) -> None:
        bus = LiteDRAMAXIPort(data_width=port.data_width, address_width=(self.settings["bytes"] - 1).bit_length())
        self.memory_port = LiteDRAMAXI2Native(bus, port, w_buffer_depth=32, r_buffer_depth=32)
        address = ["addr", "len", "size", "burst"]
        fields = {
            "ar": address,
            "aw": address,
            "w": ["data", "strb", "last"],
            "r": ["data", "resp", "last"],
            "b": ["resp"],
        }
        self.connect_bus("m_axi", bus, fields, sent=["ar", "aw", "w"])

    def connect_bus(self: Any, prefix: str, bus: Any, fields: dict[str, list[str]], sent: list[str]) -> None:
        """The top sends on the channels of `sent`, and receives on the others."""
        for channel, names in fields.items():
            for name in ["valid", "ready", *names]:
                direction = "o" if (channel in sent) != (name == "ready") else "i"
                self.ports[f"{direction}_{prefix}_{channel.upper()}{name.upper()}"] = getattr(
                    getattr(bus, channel), name
                )

    def add_pcie(self: Any, phy: Any, **_options: Any) -> None:
        identity = {"vendor_id": f"{self.settings['vendor']:04X}", "PF0_DEVICE_ID": f"{self.settings['device']:04X}"}
        # A card that is loaded anew forgets what Linux has set, and starts with this size.
        phy.update_config(identity | {"pf0_dev_cap_max_payload": "128_bytes"})
        self.platform.add_false_path_constraints(self.crg.cd_sys.clk, phy.cd_pcie.clk)
        self.link = link = ResetInserter()(Link(phy))
        memory_status = Cat(self.ddrctrl.init_done.storage, self.ddrctrl.init_error.storage)
        self.transfers = Transfers(link, self.sdram.crossbar, memory_status)
        # A program that is killed in mid-transfer leaves reads that the host never answers.
        was_aborting = Signal()
        self.sync += was_aborting.eq(self.transfers.aborts)
        self.comb += link.reset.eq(self.transfers.aborts & ~was_aborting)

        words, control = wishbone.Interface(), axi.AXILiteInterface()
        self.control_port = axi.Wishbone2AXILite(words, control)
        places = [(lambda at: ~at[TRANSFERS_BIT], words), (lambda at: at[TRANSFERS_BIT], self.transfers.bus)]
        self.decoder = wishbone.Decoder(link.master.wishbone, places)
        fields = {"ar": ["addr"], "aw": ["addr"], "w": ["data", "strb"], "r": ["data", "resp"], "b": ["resp"]}
        self.connect_bus("s_axi_control", control, fields, sent=["r", "b"])

        interrupt, was_high = Signal(), Signal()
        self.ports["o_interrupt"] = interrupt
        self.sync += [
            was_high.eq(interrupt),
            If(phy.msi.ready, phy.msi.valid.eq(0)),
            If(interrupt & ~was_high & phy._msi_enable.status, phy.msi.valid.eq(1)),
        ]

    def add_design(self: Any) -> None:
        if "o_interrupt" not in self.ports:
            raise shell.Refusal("the target has no PCIe")
        self.specials += Instance(TOP, i_ap_clk=ClockSignal(), i_ap_rst_n=~ResetSignal(), **self.ports)


def write(soc: Any) -> None:
    Path(f"{TOP}.v").touch()
    soc.platform.add_source(f"{TOP}.v")
    soc.platform.toolchain.bitstream_commands.append(TIMING_CHECK)
    sources, script = shell.write_sources(soc), Path("top.tcl")
    Path(f"{TOP}.v").unlink()
    # The project may be built on another machine.
    text = script.read_text()
    for source in sources:
        text = text.replace(str(source), source.name)
    script.write_text(text)


if __name__ == "__main__":
    shell.main(Card, write)
