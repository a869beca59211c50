"""Writes `soc.v`: a LiteX SoC whose VexRiscv runs `firmware.bin`, with the designs in `sender/` and `receiver/`."""

import importlib
import shutil
import sys
from pathlib import Path

import pythondata_cpu_vexriscv
from litex.build.sim import SimPlatform
from litex.gen.fhdl.verilog import convert
from litex.soc.integration.common import get_mem_data
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import axi, wishbone
from migen import ClockDomain, ClockSignal, Instance, ResetSignal, Signal

platform = SimPlatform("sim", [])
rom = get_mem_data("firmware.bin", endianness="little")
soc = SoCCore(
    platform,
    50e6,
    cpu_type="vexriscv",
    cpu_variant="lite",
    integrated_rom_size=0x4000,
    integrated_rom_init=rom,
    integrated_sram_size=0x2000,
    with_uart=False,
)
soc.clock_domains.cd_sys = ClockDomain()
# Where the processor caches nothing.
soc.bus.add_slave("shared", (shared := wishbone.SRAM(0x2000)).bus, SoCRegion(0x9000_0000, 0x2000, cached=False))
soc.submodules += shared
stream = {it: Signal(32 if it == "tdata" else 1, name=it) for it in ["tvalid", "tready", "tdata", "tlast"]}


def signal_for(port, bits, buses):
    bus, _, name = port.rpartition("_")
    if bus not in buses:
        return stream.get(name, ~ResetSignal() if port == "ap_rst_n" else Signal(bits, name=port))
    channel = name[: 2 if name.startswith("A") else 1]
    return getattr(getattr(buses[bus], channel.lower()), name[len(channel) :].lower())


for index, name in enumerate(["sender", "receiver"]):
    sys.path.append(name)
    design = importlib.import_module(f"{name}_driver").DESIGN
    buses = {"s_axi_control": axi.AXILiteInterface(), "m_axi_gmem": axi.AXIInterface()}
    soc.bus.add_slave(name, buses["s_axi_control"], SoCRegion(0x8000_0000 + (index << 16), 0x1000, cached=False))
    soc.bus.add_master(name, buses["m_axi_gmem"])
    pins = {}
    for way, ports in [("i", design["inputs"]), ("o", design["outputs"])]:
        for port, bits in ports:
            pins[f"{way}_{port}"] = own = Signal(bits, name=f"{name}_{port}")
            other = signal_for(port, bits, buses)
            soc.comb += own.eq(other) if way == "i" else other.eq(own)
    soc.specials += Instance(name, i_ap_clk=ClockSignal(), **pins)

console = wishbone.Interface()
soc.bus.add_slave("console", console, SoCRegion(0x8002_0000, 0x1000, cached=False))
soc.sync += console.ack.eq(console.cyc & console.stb & ~console.ack)
pins = {"clock": soc.cd_sys.clk, "reset": soc.cd_sys.rst, "is_said": console.ack, "letter": console.dat_w}
for name, pin in pins.items():
    pin.name_override = name
convert(soc.get_fragment(), set(pins.values()), "soc", platform, regular_comb=False).write("soc.v")
shutil.copy(Path(pythondata_cpu_vexriscv.data_location, "VexRiscv_Lite.v"), "cpu.v")
