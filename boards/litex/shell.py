"""Makes the part of a board's shell that LiteX gives: clocks, DRAM and Ethernet, around the module `gatecl_shell`.

It reads `settings.json` in the current folder, and leaves there the Verilog, `top.lpf` and `facts.json`.
"""

import importlib
import inspect
import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import litex
from litedram.gen import LiteDRAMCoreControl
from liteeth.core import LiteEthUDPIPCore
from litex.build.generic_platform import ConstraintError
from litex.soc.integration.builder import Builder
from litex.soc.integration.common import get_mem_data
from migen import Cat, ClockSignal, Instance, ResetSignal

# A locally administered address. The IPv4 address is its lower four bytes.
MAC_PREFIX = 0x0267_0000_0000
COMPILER = "riscv64-unknown-elf-gcc"
LIBRARY = ["sdram", "accessors"]
SOFTWARE = Path(litex.__file__).parent / "soc/software"


class Refusal(Exception):
    """What is wrong in the board's file."""


class Shell:
    """Takes the place of a target's own ways to DRAM and Ethernet. It stands before the target's `BaseSoC`."""

    # The soft CPU only starts the DRAM.
    processor: ClassVar[dict[str, Any]] = {
        "cpu_type": "serv",
        "integrated_rom_size": 0x2000,
        "integrated_sram_size": 0x800,
    }
    family = "LFE5", "only the ECP5 is routed"
    settings: dict[str, Any]
    ports: dict[str, Any]
    facts: dict[str, Any]

    def __init__(self: Any, settings: dict[str, Any], **options: Any) -> None:
        self.settings, self.ports, self.facts = settings, {}, {}
        super().__init__(**options)
        if not self.platform.device.startswith(self.family[0]):
            raise Refusal(f"its FPGA is the {self.platform.device}, and {self.family[1]}")
        if "has_byte_masks" not in self.facts:
            raise Refusal("the target has no DRAM")
        self.add_design()

    @staticmethod
    def link_options(settings: dict[str, Any]) -> dict[str, Any]:
        return {} if settings["address"] is None else {"with_etherbone": True}

    def add_design(self: Any) -> None:
        if self.settings["address"] is None:
            if (pins := self.platform.request("serial", loose=True)) is None:
                raise Refusal("the target has no serial port")
            self.ports |= {"i_receive": pins.rx, "o_transmit": pins.tx}
        elif "i_udp_rx_valid" not in self.ports:
            raise Refusal("the target has no Ethernet")
        self.specials += Instance("gatecl_shell", i_ap_clk=ClockSignal(), i_locked=~ResetSignal(), **self.ports)

    def add_spi_flash(self, *_arguments: Any, **_options: Any) -> None:
        pass

    def add_sdram(self: Any, name: str, phy: Any, module: Any, **_options: Any) -> None:
        target: Any = super()
        target.add_sdram(name, phy=self.memory_behind(phy, module), module=module, with_soc_interconnect=False)
        self.ddrctrl = LiteDRAMCoreControl()
        bits = self.settings["data_bits"]
        if bits < (least := self.sdram.controller.interface.data_width):
            raise Refusal(f"`data_bits` is {bits}, and its DRAM's controller has {least}")
        # A wider port than the controller's is converted simply. LiteDRAM holds back the beats of a narrower one.
        port = self.sdram.crossbar.get_port(data_width=bits)
        if self.settings["bytes"] > (size := bits // 8 << port.address_width):
            raise Refusal(f"`bytes` is {self.settings['bytes']}, and its DRAM has {size}")
        self.facts["has_byte_masks"] = self.has_byte_masks()
        self.connect_memory(port)

    def connect_memory(self: Any, port: Any) -> None:
        bits = self.settings["data_bits"]
        self.comb += port.rdata.ready.eq(1)
        self.connect("dram", {
            "i_ready": self.ddrctrl.init_done.storage,
            "i_failed": self.ddrctrl.init_error.storage,
            "o_command_valid": port.cmd.valid,
            "i_command_ready": port.cmd.ready,
            "o_command_writes": port.cmd.we,
            "o_command_index": port.cmd.addr[: (self.settings["bytes"] * 8 // bits).bit_length() - 1],
            "o_write_valid": port.wdata.valid,
            "i_write_ready": port.wdata.ready,
            "o_write_data": port.wdata.data,
            "o_write_strobe": port.wdata.we,
            "i_read_valid": port.rdata.valid,
            "i_read_data": port.rdata.data,
        })  # fmt: skip

    def memory_behind(self, phy: Any, _module: Any) -> Any:
        return phy

    def has_byte_masks(self: Any) -> bool:
        used = self.platform.constraint_manager.matched
        return any(hasattr(pins, "dm") for resource, pins in used if resource[0] in ("sdram", "ddram"))

    def add_etherbone(self: Any, phy: Any, **_options: Any) -> None:
        address, number = self.settings["address"], self.settings["port"]
        # With 32 bits in the system's clock, little is left that must run at 125 MHz: queues of one LUT RAM's depth.
        shape = {"dw": 32, "with_sys_datapath": True, "tx_cdc_depth": 16, "rx_cdc_depth": 16}
        addresses = MAC_PREFIX | address, address
        self.ethernet = LiteEthUDPIPCore(phy, *addresses, self.clk_freq, with_ip_broadcast=False, **shape)
        port = self.ethernet.udp.crossbar.get_port(number, dw=32)
        received, sent = port.source, port.sink
        self.comb += [received.ready.eq(1), sent.src_port.eq(number), sent.last_be.eq(sent.last << 3)]
        self.connect("udp", {
            "i_rx_valid": received.valid,
            "i_rx_last": received.last,
            "i_rx_data": received.data,
            "i_rx_peer": Cat(received.ip_address, received.src_port),
            "o_tx_valid": sent.valid,
            "i_tx_ready": sent.ready,
            "o_tx_last": sent.last,
            "o_tx_data": sent.data,
            "o_tx_words": sent.length[2:11],
            "o_tx_peer": Cat(sent.ip_address, sent.dst_port),
        })  # fmt: skip
        self.platform.add_period_constraint(phy.crg.cd_eth_rx.clk, 1e9 / phy.rx_clk_freq)

    def connect(self: Any, prefix: str, signals: dict[str, Any]) -> None:
        self.ports |= {f"{name[:2]}{prefix}_{name[2:]}": signal for name, signal in signals.items()}


def options_for(target: Any, settings: dict[str, Any], shell: type[Shell]) -> dict[str, Any]:
    known = inspect.signature(target.BaseSoC).parameters
    options = {"sys_clk_freq": settings["clock_mhz"] * 1_000_000}
    options |= shell.link_options(settings)
    options |= {"with_led_chaser": False} if "with_led_chaser" in known else {}
    for name, text in settings["options"].items():
        if name not in known or name in options:
            raise Refusal(f"`{name}` is not among the target's options: {', '.join(set(known) - set(options))}")
        options[name] = json.loads(text) if isinstance(known[name].default, int | float) else text
    # Some targets read the UART's name, though there is none.
    rest = {"with_uart": False, "uart_name": "serial", "with_timer": False, "with_ctrl": False, "bus_timeout": None}
    return options | rest | shell.processor


def build(settings: dict[str, Any], shell: type[Shell] = Shell) -> Any:
    """Gives the SoC, with its firmware."""
    logging.disable(logging.WARNING)
    try:
        target = importlib.import_module(f"litex_boards.targets.{settings['target']}")
    except ModuleNotFoundError as error:
        raise Refusal(f"LiteX cannot load the target: {error}") from None
    soc = type("SoC", (shell, target.BaseSoC), {})(settings, **options_for(target, settings, shell))
    soc.add_constant("SDRAM_TEST_DISABLE")
    soc.add_constant("MAIN_RAM_BASE", 0)
    builder = Builder(soc, output_dir="litex", compile_software=False, compile_gateware=False)
    soc.finalize()
    builder._generate_includes(with_bios=True)
    firmware = compile_firmware(Path(builder.include_dir), shell.processor["cpu_type"])
    soc.rom.mem.init = get_mem_data(str(firmware), endianness="little")
    return soc


def compile_firmware(generated: Path, processor: str) -> Path:
    folders = [generated, SOFTWARE, SOFTWARE / "include", SOFTWARE.parent / "cores/cpu" / processor]
    sources = [Path(__file__).with_name("firmware.c"), *(SOFTWARE / f"liblitedram/{it}.c" for it in LIBRARY)]
    flags = "--specs=picolibc.specs -march=rv32i -mabi=ilp32 -Os -flto -w -nostartfiles -Wl,--gc-sections"
    layout = ["-L", generated, "-T", Path(__file__).with_name("firmware.ld")]
    try:
        arguments = [*flags.split(), f"-D__{processor}__", *(f"-I{it}" for it in folders), *layout, *sources]
        subprocess.run([COMPILER, *map(str, arguments), "-o", "firmware.elf"], check=True)
    except FileNotFoundError:
        sys.exit(f"there is no {COMPILER}; install gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf")
    subprocess.run([COMPILER.replace("gcc", "objcopy"), "-O", "binary", "firmware.elf", "firmware.bin"], check=True)
    return Path("firmware.bin")


def write_sources(soc: Any) -> list[Path]:
    """Copies them all here, as the tools may see no other folder. Gives where they came from."""
    here = os.getcwd()
    soc.platform.build(soc, build_dir=here, build_name="top", run=False)
    sources = [Path(it[0]) for it in soc.platform.sources]
    for source in (it for it in sources if str(it.parent) != here):
        shutil.copy(source, here)
    return sources


def write(soc: Any) -> None:
    sources = write_sources(soc)
    tools = soc.platform.toolchain
    part = {"device": tools._architecture, "package": tools._package, "speed": int(tools._speed_grade)}
    Path("facts.json").write_text(json.dumps(soc.facts | part | {"sources": sorted(it.name for it in sources)}))


def main(shell: type[Shell], finish: Callable[[Any], None]) -> None:
    try:
        finish(build(json.loads(Path("settings.json").read_text()), shell))
    except (Refusal, ConstraintError) as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    main(Shell, write)
