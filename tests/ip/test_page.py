"""`gatecl inspect --html`."""

import html
import json
import re
from html.parser import HTMLParser

import pytest

from tests.hardware.test_designs import TABLES
from tests.helpers.commands import edit, gatecl
from tests.helpers.paths import ACCEPTANCE, ROOT
from tests.ip.tools import HERE, RADIO, as_user

SLOW = """// </code><script>alert(1)</script> &amp; <img src=x>
kernel void norms(global const float *restrict a, global float *restrict out, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        float x = a[i];
        sum += x * x;
        out[i] = sin(sum) / (1 + x);
    }
}
"""
CASE = 'format = 1\n[[case]]\nprogram = "k.cl"\nkernel = "norms"\nmax_cycles = 9000\n'
CASE += "args = { a.count = 2000, out.count = 2000, n = 2000 }"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cl").write_text(SLOW)
    (tmp_path / "t.toml").write_text(CASE)


def page_of(source, *flags, options=""):
    gatecl("build", source, f"--options={options}", "-o", "k.gclbin")
    return again(*flags)


def again(*flags):
    gatecl("inspect", "k.gclbin", "--html", "k.html", *flags)
    with open("k.html") as file:
        return file.read()


def words(page):
    return html.unescape(re.sub("<.*?>", "", page))


def tags(page):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: found.add(tag)
    parser.feed(page)
    return found


def test_it_says_why_a_loop_is_slow_and_which_line_takes_most_luts():
    gatecl("test", "t.toml", GATECL_PROFILE="profile")
    said = words(page_of("k.cl", "--profile", "profile"))
    assert "The loop at line 4 in norms starts an iteration only every 4 cycles." in said
    assert "dependence on sum from line 6" in said and "-fp-relaxed" in said
    assert re.search(r"The code at line 7 takes [\d,]+ LUTs", said)
    assert re.search(r"took 9\d% of the cycles, for 2,000 iterations at an initiation interval of 4", said)
    assert re.search(r"norms did 1\.2\d a cycle, at 0\.6\d a byte", said)
    assert said == words(again("--profile", "profile/0001-norms.txt"))


def test_a_wait_for_a_stream_shows():
    gatecl("test", RADIO / "tests.toml", "--case", "a slow DMA engine", GATECL_PROFILE="profile", GATECL_STALLS=1)
    page = page_of(RADIO / "receiver.cl", "--profile", "profile")
    assert "the write to dma, for room" in words(page)
    boxes = re.findall(r'<g class="(\w+)"><title>(\w+)', page)
    assert [name for kind, name in boxes if kind in ("kernel", "channel")] == [
        "mixer",
        "mixed",
        "filter",
        "baseband",
        "demodulator",
    ]
    assert {("port", "adc"), ("port", "dma"), ("ram", "COSINE")} <= set(boxes)


@pytest.mark.parametrize("name", ["gemm", "histogram", "sobel", "option_price"])
def test_the_lines_add_up_to_their_kernel_and_every_link_leads_somewhere(name):
    page = page_of(ACCEPTANCE / f"kernels/{name}.cl", options="-gatecl-lanes=2")
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page)) and "NaN" not in page
    for kernel in json.loads(gatecl("inspect", "k.gclbin", "--json").stdout)["report"]["kernels"]:
        parts = [part for line in kernel["lines"] for part in line["parts"].values()]
        assert {key: sum(it[key] for it in parts) for key in parts[0]} == kernel["estimated_resources"]


def test_names_and_source_stay_text(tmp_path):
    source = (tmp_path / "k.cl").rename("<img src=x>\"'.cl")
    page = page_of(source)
    assert not tags(page) & {"script", "img"} and SLOW.splitlines()[0] in words(page) and source.name in words(page)


def test_a_binary_holds_no_source_and_the_page_takes_none_that_has_changed(tmp_path):
    page_of("k.cl")
    assert b"alert" not in (tmp_path / "k.gclbin").read_bytes()
    (tmp_path / "k.cl").write_bytes(b"\xef\xbb\xbf" + SLOW.replace("\n", "\r\n").encode())
    assert "alert" in again()
    (tmp_path / "k.cl").rename("moved.cl")
    assert "alert" in again("--source", "moved.cl")
    (tmp_path / "k.cl").write_text("// secret\n" + SLOW)
    assert "the page lacks the text of k.cl" in gatecl("inspect", "k.gclbin", "--html", "k.html").stderr
    assert "secret" not in again() and "The loop at line 4" in words(again())
    assert (
        "has changed since the build"
        in gatecl("inspect", "k.gclbin", "--html", "k.html", "--source", "k.cl", ok=False).stderr
    )


def test_headers_and_several_designs_have_their_parts(tmp_path):
    (tmp_path / "tables.h").write_text(TABLES)
    (tmp_path / "k.cl").write_text('#include "tables.h"\n' + SLOW)
    said = words(page_of("k.cl", options="-gatecl-budget=5"))
    assert "Design 2" in said and TABLES.strip().splitlines()[-1] in said and "k.cl:5" in said


def test_what_cannot_be_shown_or_replaced_is_an_error(tmp_path):
    def refusal(*flags, binary="k.gclbin"):
        return gatecl("inspect", binary, "--html", *flags, ok=False).stderr

    gatecl("test", RADIO / "tests.toml", "--case", "silence", GATECL_PROFILE="profile")
    page_of("k.cl")
    assert "has no launch of this design" in refusal("k.html", "--profile", "profile")
    assert "is no profile that this gatecl reads" in refusal("k.html", "--profile", "t.toml")
    assert "it has no report to show" in refusal("k.html", binary=ROOT / "tests/stored/1/running.gclbin")
    edit(tmp_path / "k.html", "Summary", "Mine")
    assert all("is not a page as gatecl wrote it" in refusal(it) for it in ["k.html", "k.cl"])


@pytest.mark.long
@pytest.mark.parametrize("width", [1280, 400])
@pytest.mark.parametrize("more", [0, 1991])
def test_a_browser_shows_it_with_no_complaint(width, more, tmp_path):
    steps = "".join(
        f"        h = rotate(h, {at % 31 + 1}u) ^ {at * 2654435761 % 2**32}u; // {'long' * (at % 40)}\n"
        for at in range(more)
    )
    source = SLOW.replace("a[i];\n", "a[i]; uint h = i;\n" + steps).replace("(1 + x)", "(x + as_float(h))")
    (tmp_path / "k.cl").write_text(source)
    gatecl("test", "t.toml", GATECL_PROFILE="profile")
    page_of("k.cl", "--profile", "profile")
    found = json.loads(as_user("python", HERE / "browse.py", tmp_path / "k.html", width).stdout)
    assert found["complaints"] == [] and found["requests"] == [(tmp_path / "k.html").as_uri()]
    assert found["width"] == width and found["rows"] == 9 + more
    assert f"dependence on sum from line {6 + more}" in found["cards"][0] and "sum += x * x;" in found["cards"][0]
    assert f"line {7 + more} takes" in found["cards"][1] and "sin(sum)" in found["cards"][1]
    assert "for (int i = 0; i < n; i++)" in found["target"] and 0 < found["top"] < 700
