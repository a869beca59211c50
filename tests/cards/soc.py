"""Writes `simulated.v` in a PCIe card's project: its shell with LiteDRAM's model for the DRAM and its PHY."""

import copy
import json
import re
import sys
from pathlib import Path

from litedram.phy.model import SDRAMPHYModel
from litex.build.xilinx.common import xilinx_special_overrides
from litex.gen.fhdl.verilog import convert
from migen import ClockDomain

sys.path.insert(0, str(Path(__file__).parents[2] / "boards/litex"))
import pcie  # noqa: E402
import shell  # noqa: E402


class Simulated(pcie.Card):
    def __init__(self, settings, **options):
        super().__init__(settings, **options)
        self.remove(self.crg)
        self.clock_domains.cd_sys = ClockDomain()
        self.add_config("BIOS_NO_DELAYS")

    def remove(self, module):
        self._submodules = [it for it in self._submodules if it[1] is not module]
        for name in [name for name, it in vars(self).items() if it is module]:
            delattr(self, name)

    def memory_behind(self, phy, module):
        self.remove(phy)
        settings, few_rows = copy.copy(phy.settings), copy.copy(module)
        vars(settings).update(phytype="SDRAMPHYModel", delays=0, bitslips=0, is_rdimm=False)
        vars(settings).update(
            {name: False for name in vars(settings) if name.endswith(("leveling", "calibration", "training"))}
        )
        # The model holds the first rows only, which is where the tests' buffers lie.
        few_rows.geom_settings = copy.copy(module.geom_settings)
        few_rows.geom_settings.rowbits = 6
        self.model = SDRAMPHYModel(few_rows, settings, clk_freq=self.clk_freq)
        return self.model


soc = shell.build(json.loads(Path("settings.json").read_text()), Simulated)
pins = {"clock": soc.cd_sys.clk, "reset": soc.cd_sys.rst}
for name, pin in pins.items():
    pin.name_override = name
verilog = convert(
    soc.get_fragment(), set(pins.values()), "top", soc.platform, xilinx_special_overrides, regular_comb=False
)
# A block that reads nothing is a constant to synthesis, and never runs in a simulator.
verilog.set_main_source(
    re.sub(r"always @\(\*\)( begin\n(\s+\w+ <= \d+'d\d+;\n)+end)", r"initial\1", verilog.main_source)
)
verilog.write("simulated.v")
