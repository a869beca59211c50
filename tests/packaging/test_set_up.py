"""Set-up removes no package."""

import shutil
from pathlib import Path

from tests.helpers.commands import run
from tests.helpers.paths import ROOT

APT_GET = shutil.which("apt-get")


def with_commands(folder, **scripts):
    """A value of PATH on which these stand in."""
    for name, script in scripts.items():
        (path := folder / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    return f"{folder}:/usr/bin:/bin"


def test_apt_refuses_to_make_room(tmp_path):
    """The real apt plans, without acting, for a machine on which a package conflicts with the one to install."""
    (tmp_path / "Packages").write_text("Package: wanted\nVersion: 1\nArchitecture: all\nFilename: w.deb\nSize: 1\n")
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] file:{tmp_path} ./\n")
    (tmp_path / "lists/partial").mkdir(parents=True)
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists",
              "State::status": "status", "Cache": "."}
    (tmp_path / "apt.conf").write_text("".join(f'Dir::{key} "{tmp_path / it}";\n' for key, it in places.items()))
    apt = f'[ "$1" = update ] || set -- --simulate "$@"; exec {APT_GET} -c {tmp_path}/apt.conf "$@"'
    path = with_commands(tmp_path, apt_get=apt, sudo='exec "$@"')
    driver = "Package: driver\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n"
    (tmp_path / "status").write_text(driver)
    assert "Inst wanted" in run(ROOT / "scripts/debian_install.sh", "wanted", PATH=path).stdout
    (tmp_path / "status").write_text(driver + "Conflicts: wanted\n")
    assert "remove is disabled" in run(ROOT / "scripts/debian_install.sh", "wanted", ok=False, PATH=path).stderr


def test_libclc_is_unpacked_once_and_not_installed(tmp_path):
    (tmp_path / "package/usr/lib/clc").mkdir(parents=True)
    (tmp_path / "package/usr/lib/clc/nvptx64--.bc").write_text("bitcode")
    (tmp_path / "package/DEBIAN").mkdir(0o755)
    (tmp_path / "package/DEBIAN/control").write_text("Package: libclc-22\nVersion: 1\nArchitecture: all\n")
    run("dpkg-deb", "--build", tmp_path / "package")
    apt = f'echo "$@" >> {tmp_path}/asked; cp {tmp_path}/package.deb .'
    path = with_commands(tmp_path, apt_get=apt, dpkg_query="exit 1")
    settings = {"PATH": path, "XDG_CACHE_HOME": tmp_path / "my cache"}
    for _ in range(2):
        found = Path(run(ROOT / "scripts/libclc.sh", **settings).stdout.strip())
        assert found.read_text() == "bitcode" and list(found.parent.iterdir()) == [found]
    assert (tmp_path / "asked").read_text() == "download -qq libclc-22\n"
