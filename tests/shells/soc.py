"""Writes `simulated.v`: the shell that `gatecl-rig shell` has left in the current folder, with LiteDRAM's model and
timing checker in the place of the DRAM and its PHY, and a clock from outside in the place of the PLL's.
"""

import copy
import json
import sys
from pathlib import Path

from litedram.phy.model import SDRAM_VERBOSE_STD, SDRAMPHYModel
from litex.build.lattice.common import lattice_ecp5_trellis_special_overrides
from litex.gen.fhdl.verilog import convert
from migen import ClockDomain

sys.path.insert(0, ".")
import shell  # noqa: E402


class Simulated(shell.Shell):
    def __init__(self, settings, **options):
        super().__init__(settings, **options)
        self.remove(self.crg)
        self.clock_domains.cd_sys = ClockDomain()
        self.pins = {"clock": self.cd_sys.clk, "reset": self.cd_sys.rst}
        for resource, pads in self.platform.constraint_manager.matched:
            if resource[0] in ("eth", "eth_clocks", "serial"):
                self.pins |= {
                    f"{resource[0]}_{name}": getattr(pads, name) for name, *_ in pads.layout if name != "mdio"
                }
        # The model's memory has no delays to wait for.
        self.add_config("BIOS_NO_DELAYS")

    def remove(self, module):
        self._submodules = [it for it in self._submodules if it[1] is not module]
        for name in [name for name, it in vars(self).items() if it is module]:
            delattr(self, name)

    def memory_behind(self, phy, module):
        self.remove(phy)
        settings = copy.copy(phy.settings)
        vars(settings).update(phytype="SDRAMPHYModel", read_leveling=False, write_leveling=False)
        vars(settings).update(delays=0, bitslips=0)
        # Where the board grounds the masks, each write takes the whole word.
        masks = {"we_granularity": 8 if self.has_byte_masks() else 0}
        # The checker counts in whole picoseconds, and four of 8,333 would fall short of four cycles of 8,333.3.
        picoseconds = 10**12 // (self.clk_freq * settings.nphases) + 0.001
        clock = 1e12 / (picoseconds * settings.nphases)
        self.model = SDRAMPHYModel(module, settings, clk_freq=clock, verbosity=SDRAM_VERBOSE_STD, **masks)
        return self.model


soc = shell.build(json.loads(Path("settings.json").read_text()), Simulated)
for name, pin in soc.pins.items():
    pin.name_override = name
overrides = lattice_ecp5_trellis_special_overrides
verilog = convert(soc.get_fragment(), set(soc.pins.values()), "top", soc.platform, overrides, regular_comb=False)
verilog.write("simulated.v")
