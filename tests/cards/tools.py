"""Stands in for AMD's programs, by the name that it is called by. Vivado's commands are only recorded.

A bitstream holds a digest of the project. An xclbin has the kernel and the connections that the project names.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

from tests.helpers import rigs

RECORDER = """
    set log [open commands.txt a]
    proc unknown args {
        puts $::log $args
        if {[lindex $args 0] eq "get_property"} { return $::env(SLACK) }
        if {[lindex $args 0] in {launch_runs write_bitstream}} {
            file mkdir vivado/system.runs/impl_1
            foreach name {vivado/system.runs/impl_1/system_wrapper.bit top.bit} { file copy -force made.bit $name }
        }
        return [lindex $args end]
    }
    source $::env(SCRIPT)
"""


def bitfile():
    return rigs.amd_bitfile(tomllib.loads(Path("board.toml").read_text())["part"], Path("gatecl_top.v").read_bytes())


def vivado(words):
    Path("made.bit").write_bytes(bitfile())
    Path("recorder.tcl").write_text(RECORDER.replace("$::env(SCRIPT)", words[3]))
    sys.exit(subprocess.run(["tclsh", "recorder.tcl", *words[5:]], check=False).returncode)


def link(words):
    kernel, settings = (
        ElementTree.parse("kernel.xml").find("kernel"),
        Path(words[words.index("--config") + 1]).read_text(),
    )
    spans = {
        port: range(int(first), int(last or first) + 1)
        for port, first, last in re.findall(r"^sp=\w+\.(\w+):HBM\[(\d+):?(\d*)\]$", settings, re.M)
    }
    connections = [(int(it.get("id")), 0, bank) for it in kernel.iter("arg") for bank in spans.get(it.get("port"), [])]
    name, instance = re.search(r"^nk=(\w+):1:(\w+)$", settings, re.M).groups()
    kernel[:] = [*kernel.iter("port"), *kernel.iter("arg"), ElementTree.Element("instance", name=instance)]
    described = ElementTree.tostring(kernel, "unicode")
    metadata = f"<project><platform><device><core>{described}</core></device></platform></project>"
    banks = [(at << 29, 1 << 29) for at in range(32)]
    # Vitis lowers a clock that the design misses.
    made = rigs.xclbin(metadata, {f"{name}:{instance}": 0x80_0000}, bitfile(), banks, connections, 200, Path.cwd().stem)
    Path(words[words.index("-o") + 1]).write_bytes(made)


def bootgen(words):
    source = re.search(r"pl\] (\S+)", Path(words[1]).read_text())[1]
    Path(words[words.index("-o") + 1]).write_bytes(Path(source).read_bytes())


{"vivado": vivado, "v++": link, "bootgen": bootgen}[sys.argv[1]](sys.argv[2:])
