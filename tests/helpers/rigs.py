"""Board files, binaries and simulated hardware for the tests of real boards' back ends."""

import contextlib
import hashlib
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

from tests.helpers.commands import gatecl
from tests.helpers.paths import RELEASE, ROOT

RIG = RELEASE / "gatecl-rig"
FILES = ROOT / "tests/boards"
# As the first release had it, with memory in block RAM, which a rig can clock.
BARE_ULX3S = ROOT / "tests/stored/1/ulx3s-85f.toml"
OPERATORS = {"add": "+", "xor": "^", "fatal": "-"}
ECP5_85F = 0x41113043
K26 = "xck26-sfvc784-2LV-c"


def amd_bitfile(part, content):
    """A stand-in for Vivado's output: a real header and sync word, and then a digest of `content`."""
    payload = b"\xff" * 16 + b"\xaa\x99\x55\x66" + hashlib.sha256(content).digest()
    fields = zip(b"abcd", ["design", part, "2025/01/01", "12:00:00"], strict=True)
    header = b"".join(struct.pack(">BH", tag, len(text) + 1) + text.encode() + b"\0" for tag, text in fields)
    return b"\0\x09" + b"\x0f\xf0" * 4 + b"\0\0\x01" + header + b"e" + struct.pack(">I", len(payload)) + payload


def ecp5_bitfile(identity, content):
    return b"\xff\0\xff\xff\xff\xbd\xb3\xe2\0\0\0" + struct.pack(">I", identity) + hashlib.sha256(content).digest()


def xclbin(metadata, instances, bitstream=None, banks=(), connections=(), megahertz=None, platform=""):
    """An xclbin as XRT's xclbin.h lays it out. `instances` maps `kernel:instance` to an address.

    Each of `banks` is its start and its bytes, or None if it is unused. A connection is of an argument, an instance
    and a bank, by their indices.
    """
    def listed(head, records):
        return struct.pack(head, len(records)) + b"".join(records)

    units = [struct.pack("<IIQ64s", 1, 0, address, name.encode()) for name, address in instances.items()]
    sections = {2: metadata.encode(), 8: listed("<I4x", units)} | ({0: bitstream} if bitstream else {})
    if banks:
        sections[6] = listed("<I4x", [
            struct.pack("<BB6xQQ16s", 6, bool(it), (it or (0, 0))[1] >> 10, (it or (0, 0))[0], f"HBM[{at}]".encode())
            for at, it in enumerate(banks)
        ])
        sections[7] = listed("<I", [struct.pack("<III", *it) for it in connections])
    if megahertz:
        sections[11] = listed("<H", [struct.pack("<HB133x", *it) for it in [(500, 2), (megahertz, 1)]])
    table, body, start = b"", b"", 456 + 40 * len(sections)
    for kind, content in sections.items():
        table += struct.pack("<I20xQQ", kind, start + len(body), len(content))
        body += content + bytes(-len(content) % 8)
    identity = hashlib.md5(body + platform.encode()).digest()
    header = b"xclbin2", start + len(body), platform.encode(), identity, len(sections)
    return struct.pack("<8s296xQ40x64s16s16xI4x", *header) + table + body


def board_file(path, built_in, **lines):
    """A copy of a built-in board's file, or of another, in which the first line of each key has a new value."""
    text = (built_in if isinstance(built_in, Path) else ROOT / f"boards/{built_in}.toml").read_text()
    for key, value in lines.items():
        text, found = re.subn(rf"^{key} = .*", f"{key} = {value}", text, count=1, flags=re.M)
        assert found, key
    path.write_text(text)
    return path


def build_step(board, name, output):
    gatecl("build", FILES / "steps.cl", f"-DNAME={name}", f"-DOPERATOR={OPERATORS[name]}", "--board", f"sim:{board}",
           "-o", output)
    return output


def add_bitstream(binary, bitfile, part):
    """Gives a binary a stand-in bitstream, which is also left beside it, for a rig to know it by."""
    binary.with_suffix(".bit").write_bytes(bitfile(part, binary.read_bytes()))
    subprocess.run([RIG, "attach", binary, binary.with_suffix(".bit")], check=True)
    return binary


def build_example(board, folder, bitfile, part):
    """Copies the example test file into `folder`, and gives its kernels' binary, with a stand-in bitstream."""
    shutil.copytree(ROOT / "examples/testing", folder, dirs_exist_ok=True)
    gatecl("build", folder / "filters.cl", "--board", f"sim:{board}", "-o", folder / "filters.gclbin")
    return add_bitstream(folder / "filters.gclbin", bitfile, part)


def pack_unchecked(binary, board, output):
    """Packs a binary's bitstream alone, with its buffers' sizes as arguments: RTL with no checks of its own."""
    manifest = gatecl("inspect", binary).stdout
    sizes = re.findall(r"^size_offset = (\d+)\n", manifest, flags=re.M)
    extra = "".join(f'[[kernel.args]]\nname = "size{at}"\ntype = "uint"\noffset = {at}\n' for at in sizes)
    manifest = re.sub(r"^size_offset = .*\n", "", manifest, flags=re.M)
    manifest = manifest.replace("[[kernel.faults]]", extra + "[[kernel.faults]]", 1)
    manifest = manifest.replace("[hardware]", f'[hardware]\nbitstream = "{binary.with_suffix(".bit")}"')
    output.with_suffix(".toml").write_text(re.sub(r"^board = .*", f'board = "{board}"', manifest, flags=re.M))
    gatecl("pack", output.with_suffix(".toml"), "-o", output)
    return output


def digests(*names):
    """What tests/boards/host.c prints after each of these designs."""
    values, results = [i * 2654435761 % 2**32 for i in range(256)], []
    for name in names:
        values = [(value + 0x12345) % 2**32 if name == "add" else value ^ 0x12345 for value in values]
        results.append(sum(value * 31**power for power, value in enumerate(reversed(values))) % 2**32)
    return results


def compile_host(folder, source=FILES / "host.c"):
    subprocess.run(["cc", "-Wall", "-o", folder / "host", source, "-lOpenCL"], check=True)
    return folder / "host"


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def rig(*arguments):
    """Gives the process, whose `events()` are the lines that it has printed since the last call."""
    with running(RIG, *arguments, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        os.set_blocking(process.stdout.fileno(), False)
        process.events = lambda: (process.stdout.read() or b"").decode().splitlines()
        yield process


def serial_board(folder, file=BARE_ULX3S):
    """The ULX3S's file, with the port and the loader of a rig in `folder`."""
    return board_file(folder / "ulx3s.toml", file, port=f'"{folder}/po*t"',
                      load=f'{{ command = ["{RIG}", "load", "{folder}"] }}')
