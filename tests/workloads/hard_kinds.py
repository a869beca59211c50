"""Kinds of kernel that are hard on a pipeline, so that tuning for the acceptance set alone would show.

They have only the small sizes.
"""

import zlib
from typing import Any

import numpy as np
from group import Group, Rng
from pyopencl import LocalMemory
from workloads import Launch, f32, i32, u32

WORKLOADS = Group()


def launch(args: list[Any], output: int, expected: Any, steps: int, size: tuple[int, ...] = (1,),
           group: tuple[int, ...] | None = None, tolerance: float = 0) -> Launch:
    return Launch(args, output, lambda: np.asarray(expected), size, group, lambda: steps, tolerance)


@WORKLOADS.add
def accumulate(rng: Rng, large: bool) -> Launch:
    n = 32
    a, b, c = rng.random((3, n, n), f32)
    return launch([a, b, c, i32(n)], 2, c + a.astype(float) @ b, n**3, (n, n), None, 1e-5)


@WORKLOADS.add
def convolve(rng: Rng, large: bool) -> Launch:
    image, weights = rng.integers(0, 256, (64, 160), i32), rng.integers(-9, 9, (5, 5), i32)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, "edge"), (5, 5))
    return launch([image, weights, 0 * image, i32(160), i32(64)], 2, (windows * weights).sum((2, 3)), image.size,
                  (160, 64))


@WORKLOADS.add
def relax(rng: Rng, large: bool) -> Launch:
    values, rounds = rng.integers(0, 1 << 20, (48, 48), i32), 10
    tiles = values.reshape(6, 8, 6, 8)
    for _ in range(rounds):
        tiles = (np.roll(tiles, 1, 1) + np.roll(tiles, -1, 1) + np.roll(tiles, 1, 3) + np.roll(tiles, -1, 3)) >> 2
    return launch([values, 0 * values, i32(rounds)], 1, tiles.reshape(48, 48), values.size * rounds, (48, 48), (8, 8))


@WORKLOADS.add
def schedule(rng: Rng, large: bool) -> Launch:
    def rotated(word: Any, by: int) -> Any:
        return word << u32(by) | word >> u32(32 - by)

    blocks = rng.integers(0, 1 << 32, (512, 16), u32)
    w, state = list(blocks.T), np.zeros(512, u32)
    for i in range(16, 64):
        w.append(w[i - 16] + rotated(w[i - 15], 25) + w[i - 7] + (w[i - 2] >> 10))
    for word in w:
        state = rotated(state, 5) ^ word
    return launch([blocks, 0 * state], 1, state, 512 * 128, (512,))


@WORKLOADS.add
def private_sort(rng: Rng, large: bool) -> Launch:
    values = rng.integers(1, 1000, (512, 15), i32)
    moves = int(np.triu(values[:, :, None] > values[:, None, :]).sum())
    return launch([values, np.zeros(512, i32)], 1, np.median(values, 1), moves + values.size, (512,))


@WORKLOADS.add
def scatter(rng: Rng, large: bool) -> Launch:
    keys = rng.integers(0, 4096, 1 << 15, u32)
    return launch([keys, np.zeros(4096, u32)], 1, np.bincount(keys, minlength=4096), keys.size, keys.shape)


@WORKLOADS.add
def search(rng: Rng, large: bool) -> Launch:
    table, keys = np.sort(rng.integers(0, 1 << 20, 1 << 15, i32)), rng.integers(0, 1 << 20, 2048, i32)
    return launch([table, keys, 0 * keys, i32(table.size)], 2, np.searchsorted(table, keys), keys.size * 15, keys.shape)


@WORKLOADS.add
def chunks(rng: Rng, large: bool) -> Launch:
    values = rng.integers(-99, 99, (4, 4096), i32)
    return launch([values, 0 * values, i32(4096)], 1, values.cumsum(1), values.size, (4,))


@WORKLOADS.add
def crc(rng: Rng, large: bool) -> Launch:
    data = rng.integers(0, 256, 1 << 14, np.uint8)
    table = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], u32)
    return launch([data, table, np.zeros(1, u32), i32(data.size)], 2, [zlib.crc32(data.tobytes())], data.size + 256)


@WORKLOADS.add
def tally(rng: Rng, large: bool) -> Launch:
    data = rng.integers(0, 16, 1 << 14, np.uint8) ** 2
    return launch([data, np.zeros(256, u32), i32(data.size)], 1, np.bincount(data, minlength=256), data.size + 512)


@WORKLOADS.add
def line_buffer(rng: Rng, large: bool) -> Launch:
    image = rng.integers(0, 256, (100, 128), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, (2, 0)), (3, 3))
    return launch([image, np.zeros(image.shape, i32), i32(100)], 1, windows.sum((2, 3)), image.size)


@WORKLOADS.add
def dot_product(rng: Rng, large: bool) -> Launch:
    a, b = rng.random((2, 4096), f32)
    return launch([a, b, np.zeros(1, f32), i32(a.size)], 2, [a.astype(float) @ b], a.size, tolerance=1e-4)


@WORKLOADS.add
def total(rng: Rng, large: bool) -> Launch:
    matrix = rng.integers(0, 99, (1000, 12), i32)
    return launch([matrix, np.zeros(1000, i32), i32(1000), i32(12)], 1, matrix.sum(1).cumsum(), matrix.size)


@WORKLOADS.add
def compact(rng: Rng, large: bool) -> Launch:
    values = np.append(rng.integers(-50, 50, 8191, i32) * 2 + 1, i32(0))
    kept = values[values > 0]
    return launch([values, 0 * kept], 1, kept, values.size)


@WORKLOADS.add
def edit_distance(rng: Rng, large: bool) -> Launch:
    a, b = rng.integers(0, 4, (2, 96), np.uint8)
    row = list(range(97))
    for i, letter in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + int(letter != other)))
    return launch([a, b, np.zeros(97, i32)], 2, row, 96 * 96 + 2 * 97)


@WORKLOADS.add
def butterfly(rng: Rng, large: bool) -> Launch:
    data, matrix = rng.integers(-99, 99, (32, 256), i32), np.ones((1, 1), i32)
    for _ in range(8):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return launch([data, LocalMemory(1024)], 0, data @ matrix, 32 * 128 * 10, (32 * 128,), (128,))
