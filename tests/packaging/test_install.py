"""`gatecl install`, and, in `make test-install`, the two ways of getting gatecl onto a machine."""

import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from tests.helpers.commands import gatecl, run
from tests.helpers.paths import RELEASE, ROOT

ICD = "etc/OpenCL/vendors/gatecl.icd"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


def test_an_installed_copy_works_alone_and_uninstall_takes_only_its_own(tmp_path):
    root = tmp_path / "racine à moi"
    (root / "usr/local/bin").mkdir(parents=True)
    (root / "usr/local/bin/gatecld").write_text("someone's own")
    for _ in range(2):
        assert gatecl("install", "--root", root).stderr == ""
    assert (root / ICD).read_text() == "/usr/local/lib/gatecl/libgatecl.so\n"
    assert files_in(root / "usr/local/include/gatecl") == files_in(ROOT / "include")
    assert "2 passed" in run(root / "usr/local/bin/gatecl", "test", ROOT / "examples/project/tests.toml").stdout
    assert "Device #1" in run("clinfo", "-l", LD_LIBRARY_PATH=root / "usr/local/lib/gatecl/drop-in").stdout
    run(root / "usr/local/bin/gatecl", "uninstall", "--root", root)
    assert files_in(root) == {"usr/local/bin/gatecld"} and not (root / "usr/local/lib/gatecl").exists()
    assert "has put nothing in" in gatecl("uninstall", "--root", root, ok=False).stderr


def test_another_installation_is_left_as_it_is(tmp_path):
    gatecl("install", "--root", tmp_path, "--prefix", "/usr")
    before = files_in(tmp_path)
    for command in ["install", "uninstall"]:
        assert "/usr/lib/gatecl/libgatecl.so" in gatecl(command, "--root", tmp_path, ok=False).stderr
    assert files_in(tmp_path) == before


def test_a_missing_clang_is_named_with_its_package(tmp_path):
    assert "install the package clang-22" in gatecl("install", "--root", tmp_path, PATH=tmp_path).stderr
    assert "apt-get install clang-22" in gatecl("doctor", ok=False, PATH=tmp_path).stdout


def test_both_packages_have_the_workspace_s_version():
    workspace, launcher = (tomllib.loads((ROOT / it / "Cargo.toml").read_text()) for it in [".", "packaging/cargo"])
    assert workspace["workspace"]["package"].items() <= launcher["package"].items()


# Gives the script a machine that is this one but for the checkout, and whose changes nothing else sees.
SCRATCH_MACHINE = """
for folder in usr etc var; do
    mkdir "$HERE/$folder"
    mount -t tmpfs none "$HERE/$folder"
    cd "$HERE/$folder"
    mkdir upper work
    mount -t overlay none -o "lowerdir=/$folder,upperdir=upper,workdir=work" "/$folder"
done
for folder in /run /home "$@"; do
    [ ! -d "$folder" ] || mount -t tmpfs none "$folder"
done
cd "$HERE"
useradd --create-home visitor
as_visitor() { runuser --login visitor --command "set -e; PATH='$HERE/cargo/bin':\\$PATH; $1"; }
"""
FIRST_STEPS = "as_visitor 'gatecl new demo && gatecl test demo/tests.toml && make -C demo run'\n"


@pytest.fixture
def folder():
    """Unlike pytest's own, one that another user can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def on_a_scratch_machine(folder, script):
    sources = [ROOT, Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "git")]
    command = ["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", f"HERE={folder}", "unshare", "--mount", "sh"]
    done = run(*["sudo"] * (os.geteuid() != 0), *command, "-euc", SCRATCH_MACHINE + script, "sh", *sources)
    print(done.stdout, done.stderr, file=sys.stderr)
    return done.stdout


def check_first_steps(said):
    assert "2 passed, 0 failed" in said and "1024 of 1024 results are right" in said
    assert re.search(r"Platform #\d: gatecl\n.*Device #0: gatecl sim \(simulated\)\n.*Device #1: \w+ CPU", said)
    assert "gatecl" not in said.partition("== removed")[2] and "== removed" in said


@pytest.mark.long
def test_cargo_installs_from_a_git_url(folder):
    command = ["cargo", "install", "--git", ROOT.as_uri(), "gatecl", "--root", folder / "cargo"]
    run(*command, timeout=3600, cwd=folder)
    said = on_a_scratch_machine(folder, FIRST_STEPS + """
        as_visitor 'GATECL_REMOTE="exec:gatecld --stdio" GATECL_COMPILER=exec:gatecl-worker gatecl test demo/tests.toml'
        as_visitor 'gatecl install 2>&1 || true'
        XDG_CACHE_HOME=/run cargo/bin/gatecl install
        as_visitor 'rm -r .cache && clinfo -l'
        gatecl uninstall
        echo == removed
        clinfo -l
    """)
    check_first_steps(said)
    assert said.count("2 passed") == 2 and "this needs root" in said


@pytest.mark.long
def test_the_debian_package_installs(folder):
    run(ROOT / "packaging/debian/build.sh", RELEASE, folder)
    run("sh", "-c", "apt-get download udev && dpkg-deb --extract udev_*.deb udev", cwd=folder)
    said = on_a_scratch_machine(folder, """
        dpkg --path-include='*' --install gatecl_*.deb
    """ + FIRST_STEPS + """
        as_visitor 'clinfo -l; gatecl install; zcat /usr/share/man/man1/gatecl-test.1.gz'
        bash -c '. /usr/share/bash-completion/completions/gatecl; COMP_WORDS=(gatecl test --ju); COMP_CWORD=2
                 _gatecl gatecl --ju test; echo "completes to $COMPREPLY"'
        udev/bin/udevadm test /sys/class/mem/null 2>&1 | grep gatecl.rules
        systemd-analyze verify --man=no gatecld.service 2>&1 | sed 's/^/unit: /'

        install -d -o gatecl /run/gatecl && usermod --append --groups gatecl visitor
        setpriv --reuid gatecl --regid gatecl --init-groups gatecld & daemon=$!
        trap 'kill $daemon' EXIT
        until [ -S /run/gatecl/gatecld.sock ]; do kill -0 $daemon; sleep 0.1; done
        as_visitor 'gatecl test /usr/share/doc/gatecl/examples/testing/tests.toml'

        mount --bind /dev/null /usr/lib/llvm-22/lib/libLLVM.so.1
        as_visitor 'gatecl doctor || true'
        dpkg --remove gatecl
        echo == removed
        clinfo -l
    """)
    check_first_steps(said)
    assert "names this gatecl already" in said and r"\-\-junit" in said and "completes to --junit" in said
    assert said.count("gatecl.rules") == 1 and "unit: " not in said
    assert re.search(r"tests.toml on gatecl sim \(simulated\) on ", said) and "4 passed" in said
    assert "apt-get install libllvm22" in said
