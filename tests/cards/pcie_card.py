"""The PCIe shell, with cocotbext-pcie as its hard block and as the root complex. The host's memory is the guest's."""

import mmap
import random

import cocotb
from cocotb.triggers import Timer
from cocotbext.axi import AxiStreamBus, Region
from cocotbext.pcie.core import RootComplex
from cocotbext.pcie.core.tlp import TlpType
from cocotbext.pcie.xilinx.us import UltraScalePlusPcieDevice
from server import FOLDER, Card, pauses

PAGE = 4096
SIGNALS = """user_clk user_reset user_lnk_up cfg_max_payload cfg_max_read_req cfg_function_status
    cfg_interrupt_msi_enable cfg_interrupt_msi_int cfg_interrupt_msi_sent cfg_interrupt_msi_fail""".split()


class GuestMemory(Region):
    """Through the IOMMU. TLPs never cross a page."""

    def __init__(self, card):
        super().__init__(1 << 30)
        self.card, self.pages, self.bytes = card, {}, None

    def place(self, address, length):
        self.card.moved += 1
        if not self.bytes:
            with (FOLDER / "memory").open("r+b") as file:
                self.bytes = mmap.mmap(file.fileno(), 0)
        start = self.pages[address // PAGE * PAGE] + address % PAGE
        return slice(start, start + length)

    async def _read(self, address, length, **_options):
        if self.card.state == "f":
            raise OSError("the memory fails")
        place = self.place(address, length)
        return self.bytes[place]

    async def _write(self, address, data, **_options):
        place = self.place(address, len(data))
        self.bytes[place] = data


class Pcie(Card):
    moved = messages = 0

    def __init__(self, pins):
        self.pins, self.chance, self.host = pins, random.Random(1), RootComplex()
        buses = {
            f"{it[-2:]}_bus": AxiStreamBus.from_prefix(pins, it)
            for it in ["s_axis_rq", "m_axis_rc", "m_axis_cq", "s_axis_cc"]
        }
        self.block = UltraScalePlusPcieDevice(
            pcie_generation=3,
            pcie_link_width=4,
            user_clk_frequency=250e6,
            pf0_msi_enable=True,
            **buses,
            **{name: getattr(pins, name) for name in SIGNALS},
        )
        self.block.functions[0].configure_bar(0, 1 << 20)
        for seed, channel in enumerate(
            [self.block.rq_sink, self.block.rc_source, self.block.cq_source, self.block.cc_sink]
        ):
            channel.set_pause_generator(pauses(seed, 0.2))
        self.host.make_port().connect(self.block)
        self.host.split_on_all_rcb = True
        self.host.register_rx_tlp_handler(TlpType.MEM_READ, self.answer_out_of_order)
        self.memory = GuestMemory(self)
        self.host.mem_pool.register_region(self.memory, 0)

    @property
    def writes(self):
        return int(self.pins.writes.value)

    @property
    def activity(self):
        return self.moved + self.writes + int(self.pins.reads.value)

    async def answer_out_of_order(self, request):
        async def later():
            await Timer(self.chance.randrange(1, 600), "ns")
            await self.host.handle_mem_read_tlp(request)

        cocotb.start_soon(later())

    async def note_message(self):
        self.messages += self.state != "d"
        (FOLDER / "messages").write_text(str(self.messages))

    async def start(self):
        await Timer(1, "us")
        await self.host.enumerate()
        self.function = self.host.find_device(self.block.functions[0].pcie_id)
        await self.function.enable_device()
        await self.function.alloc_irq_vectors(1, 1)
        self.function.request_irq(0, self.note_message)
        await self.power_on()

    async def power_on(self):
        for level in [1, 0]:
            self.pins.reset.value = level
            await Timer(200, "ns")

    async def read(self, offset):
        return (await self.function.bar_window[0].read(int(offset, 16), 4, timeout=50, timeout_unit="us"))[::-1].hex()

    async def write(self, offset, value):
        await self.function.bar_window[0].write(int(offset, 16), int(value, 16).to_bytes(4, "little"))

    def pages(self, *numbers):
        numbers = [int(it, 16) for it in numbers]
        self.memory.pages = dict(zip(numbers[::2], numbers[1::2], strict=True))

    async def master(self, level):
        await self.function.set_master(level == "1")

    def poll(self):
        return f"{2 * self.messages:x}"


@cocotb.test()
async def serve(pins):
    card = Pcie(pins)
    await card.start()
    await card.serve()
