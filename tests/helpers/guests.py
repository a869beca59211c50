"""Debian's kernel with its VFIO and UIO drivers, in QEMU, with a rig as its PCI cards."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

from tests.helpers import rigs
from tests.helpers.commands import run
from tests.helpers.paths import RELEASE

MODULES = "irqbypass vfio vfio_virqfd vfio_iommu_type1 vfio-pci-core vfio-pci uio uio_pci_generic".split()


def kernel_folder():
    folder = Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools/linux")
    assert folder.exists(), "`make vm-tools` fetches the guest's kernel"
    return folder


def add_programs(folder, *more):
    programs = [shutil.copy(RELEASE / name, folder) for name in ["gatecl", "libgatecl.so", *more]]
    run("strip", *programs)
    return programs


def pack(folder, programs, script):
    """Makes the guest's files, with `folder` as /test, and `script` as its only job."""
    root, kernel = folder.parent, kernel_folder()
    for name in ["bin", "modules"]:
        (root / name).mkdir()
    for library in set(re.findall(r"(/\S+) \(0x", run("ldd", *programs).stdout)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    for number, name in enumerate(MODULES):
        shutil.copy(next(kernel.rglob(f"{name}.ko")), root / f"modules/{number}-{name}.ko")
    shutil.copy("/bin/busybox", root / "bin")
    Path(shutil.copy(script, root / "init")).chmod(0o755)
    run("sh", "-c", "chmod -R a+rX . && find . | busybox cpio -o -H newc > ../initramfs", cwd=root)


def connect(path):
    stream = socket.socket(socket.AF_UNIX)
    stream.connect(str(path))
    return stream


def boot(folder, count, seconds):
    """QEMU takes such a card only through its monitor, so the cards go in before the processor starts."""
    kernel, initramfs = kernel_folder(), folder.parents[1] / "initramfs"
    # The cards map this as soon as they are connected.
    with open(folder / "memory", "wb") as memory:
        memory.truncate(512 << 20)
    cards, (monitor, theirs) = [connect(folder / f"card{number}") for number in range(count)], socket.socketpair()
    command = [kernel.with_name("qemu") / "usr/bin/qemu-system-x86_64", "-L", "/usr/share/seabios"]
    command += f"""-S -nodefaults -display none -serial stdio -no-reboot -accel tcg -cpu max -m 512
        -machine q35,memory-backend=ram,kernel-irqchip=split -device intel-iommu,intremap=on
        -object memory-backend-file,id=ram,size=512M,mem-path=memory,share=on
        -qtest unix:qtest -qtest-log none -chardev socket,id=monitor,fd={theirs.fileno()}
        -mon monitor,mode=control""".split()
    for number in range(count):
        command += ["-device", f"pcie-root-port,id=port{number},chassis={number + 1},addr={number + 4}"]
    command += ["-kernel", next(kernel.glob("boot/vmlinuz*")), "-initrd", initramfs,
                "-append", "console=ttyS0 quiet loglevel=1 panic=-1 intel_iommu=on,sm_off no_timer_check "
                           "iomem=relaxed"]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, "errors": "replace", "cwd": folder}
    with rigs.running(*command, pass_fds=[it.fileno() for it in [theirs, *cards]], **options) as qemu:
        theirs.close()
        limit = threading.Timer(seconds, qemu.kill)
        limit.start()
        try:
            replies = map(json.loads, monitor.makefile())
            plugs = [("device_add", {"driver": "x-pci-proxy-dev", "bus": f"port{number}", "fd": str(card.fileno())})
                     for number, card in enumerate(cards)]
            for name, arguments in [("qmp_capabilities", {}), *plugs, ("cont", {})]:
                monitor.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
                reply = next(reply for reply in replies if "return" in reply or "error" in reply)
                assert "return" in reply, reply
            for line in qemu.stdout:
                print(line, end="", flush=True)
                yield line
                if line == "== end\n":
                    break
        finally:
            limit.cancel()


def steps(folder, cards, seconds=600):
    """Runs the guest, and gives what each step of its script printed, by the step's name."""
    console = "".join(boot(folder, cards, seconds))
    assert console.endswith("== end\n"), console
    return dict(step.split("\n", 1) for step in console.split("== ")[1:])
