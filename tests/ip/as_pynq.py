"""Runs the blocking driver in cocotb. Its register access and its buffers have the methods of PYNQ's `MMIO` and
`PynqBuffer`, and the design sees a buffer only between `flush` and `invalidate`."""

import struct
from types import SimpleNamespace

import cocotb
import test_vadd
from cocotb.task import bridge, resume
from vadd_driver import Driver, Fault


class Buffer:
    flags = SimpleNamespace(c_contiguous=True)

    def __init__(self, bench, values):
        self.memory, self.values, self.format = bench.memory, list(values), f"<{len(values)}f"
        self.device_address, self.nbytes = bench.allocate(bytes(4 * len(values)))

    def flush(self):
        self.memory.write(self.device_address, struct.pack(self.format, *self.values))

    def invalidate(self):
        self.values = list(struct.unpack(self.format, self.memory.read(self.device_address, self.nbytes)))


@cocotb.test()
async def sums(dut):
    bench = test_vadd.Bench(dut)
    await bench.power_on()
    master = bench.driver.master
    ip = Driver(SimpleNamespace(read=resume(master.read_dword), write=resume(master.write_dword)))
    a, b, c = (Buffer(bench, range(it, it + 50)) for it in (0, 100, 0))

    def refusal(args, size):
        try:
            ip.run("vadd", args, size)
        except (Fault, ValueError) as error:
            return str(error)

    def program():
        args = {"a": a, "b": b, "sum": c}
        assert 25 < ip.run("vadd", args, size=50) < 500 and c.values == list(range(100, 200, 2))
        assert "outside argument" in refusal(args, 52)
        assert "takes ['a', 'b', 'sum']" in refusal({"a": a}, 50)
        assert "must start at a multiple" in refusal({**args, "a": (4, 4)}, 1)
        assert "cannot run on [0, 1, 1]" in refusal(args, 0)

    await bridge(program)()
