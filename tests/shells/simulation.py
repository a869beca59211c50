"""`build FOLDER` compiles a whole shell with Verilator. `run FOLDER` is then the board, until it is ended."""

import json
import sys
from pathlib import Path

from cocotb_tools.runner import get_runner

HERE = Path(__file__).parent
command, folder = sys.argv[1], Path(sys.argv[2])
runner = get_runner("verilator")
if command == "build":
    settings, facts = (json.loads((folder / f"{name}.json").read_text()) for name in ["settings", "facts"])
    sources = [
        HERE / "bench.v",
        *(folder / it for it in ["simulated.v", "shell.v", *facts["sources"]] if it != "top.v"),
    ]
    defines = {"CLOCK_MHZ": settings["clock_mhz"]} | ({} if settings["address"] is None else {"ETHERNET": 1})
    # Only the bench's own signals are reached from outside.
    (folder / "public.vlt").write_text('`verilator_config\npublic_flat_rw -module "bench" -var "*"\n')
    flags = [
        "--timing",
        "-O3",
        "-Wno-fatal",
        "-Wno-lint",
        "-Wno-style",
        "--no-public-flat-rw",
        "--timescale",
        "1ns/1ps",
    ]
    runner.build(
        sources=sources,
        hdl_toplevel="bench",
        build_dir=folder / "build",
        defines=defines,
        build_args=[*flags, str(folder / "public.vlt")],
    )
else:
    sys.path.append(str(HERE))
    runner.test(
        "pins",
        "bench",
        hdl_toplevel_lang="verilog",
        build_dir=folder / "build",
        test_dir=folder,
        extra_env={"SHELL_FOLDER": str(folder), "COCOTB_LOG_LEVEL": "WARNING"},
    )
