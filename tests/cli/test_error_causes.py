"""A message carries its cause, and carries it once."""

from tests.helpers.commands import gatecl, python


def test_a_failed_build_is_logged_by_its_first_error_and_not_by_a_warning_that_holds_the_word():
    done = python("""
        source = "#warning no error here\\nkernel void k() { missing = 1; }"
        cl.Program(open_queue("cpu").context, source).build()
    """, ok=False, GATECL_LOG="info")
    (line,) = {line.partition(" failed: ")[2] for line in done.stderr.splitlines() if "the build for" in line}
    assert line.startswith("program.cl:2:19: error: use of undeclared identifier 'missing'"), done.stderr


def test_a_board_file_s_cause_is_told_once(tmp_path):
    board, source = tmp_path / "board.toml", tmp_path / "k.cl"
    source.write_text("kernel void k() {}")
    command = ["build", source, "--board", board, "-o", tmp_path / "k.gclbin"]
    said = gatecl(*command, ok=False).stderr
    assert said.endswith(f": cannot read the board file {board}: No such file or directory (os error 2)\n")
    board.write_text("format = 9")
    said = gatecl(*command, ok=False).stderr
    assert said.endswith(f": the board file {board} is wrong: line 1: the file has format 9, and this gatecl reads 1\n")
