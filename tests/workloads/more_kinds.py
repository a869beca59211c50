"""More workloads of the acceptance set's kinds, so that tuning for that set alone would show.

They are for CPUs, and count no steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from group import Group, Rng
from pyopencl import LocalMemory
from workloads import Launch, f32, i32, u32

WORKLOADS = Group()


def launch(args: list[Any], output: int, expected: Callable[[], np.ndarray], size: tuple[int, ...],
           group: tuple[int, ...] | None = None, tolerance: float = 0) -> Launch:
    return Launch(args, output, expected, size, group, lambda: 1, tolerance)


@WORKLOADS.add
def saxpy(rng: Rng, large: bool) -> Launch:
    n = (1 << (22 if large else 14)) - 37
    x, y = rng.random((2, n), f32)
    return launch([x, y, np.zeros(n, f32), f32(3), i32(n)], 2, lambda: 3 * x + y, (n + 37,), (64,), 1e-6)


@WORKLOADS.add
def gray(rng: Rng, large: bool) -> Launch:
    n = 1 << (23 if large else 14)
    pixels = rng.integers(0, 256, (n, 4), np.uint8)
    return launch([pixels, np.zeros(n, np.uint8)], 1, lambda: pixels @ np.array([77, 150, 29, 0]) >> 8, (n,))


@WORKLOADS.add
def matvec(rng: Rng, large: bool) -> Launch:
    n = 2000 if large else 100
    matrix, x = rng.random((n, n), f32), rng.random(n, f32)
    return launch([matrix, x, np.zeros(n, f32), i32(n)], 2, lambda: matrix.astype(float) @ x, (n,), None, 1e-5)


@WORKLOADS.add
def blur(rng: Rng, large: bool) -> Launch:
    width, height = (1920, 1080) if large else (150, 40)
    image, weights = rng.random((height, width), f32), rng.random((5, 5), f32)

    def expected() -> np.ndarray:
        padded = np.pad(image.astype(float), 2, "edge")
        return np.asarray(sum(weights[y, x] * padded[y:y + height, x:x + width] for y, x in np.ndindex(5, 5)))

    return launch([image, weights, 0 * image, i32(width), i32(height)], 2, expected, (width, height), None, 1e-5)


@WORKLOADS.add
def life(rng: Rng, large: bool) -> Launch:
    width, height = (2000, 2000) if large else (150, 40)
    cells = rng.integers(0, 2, (height, width), np.uint8)

    def expected() -> np.ndarray:
        around = np.sum([np.roll(cells, (y - 1, x - 1), (0, 1)) for y, x in np.ndindex(3, 3)], 0) - cells
        return np.asarray((around == 3) | (around == 2) & (cells == 1))

    return launch([cells, 0 * cells, i32(width), i32(height)], 1, expected, (width, height))


@WORKLOADS.add
def transpose(rng: Rng, large: bool) -> Launch:
    n = 2000 if large else 80
    matrix = rng.random((n, n), f32)
    return launch([matrix, 0 * matrix, i32(n)], 1, lambda: matrix.T, (n, n), (16, 16))


@WORKLOADS.add
def scan(rng: Rng, large: bool) -> Launch:
    values = rng.integers(-1000, 1000, (1 << (14 if large else 5), 256), i32)
    return launch([values, 0 * values, LocalMemory(1024)], 1, lambda: values.cumsum(1), (values.size,), (256,))


@WORKLOADS.add
def bitonic(rng: Rng, large: bool) -> Launch:
    keys = rng.integers(0, 1 << 32, (1 << (11 if large else 4), 256), u32)
    return launch([keys, 0 * keys], 1, lambda: np.sort(keys), (keys.size,), (256,))


@WORKLOADS.add
def count_above(rng: Rng, large: bool) -> Launch:
    values = rng.random((1 << (23 if large else 17)) - 5, f32)
    args = [values, np.zeros(1, u32), f32(0.5), u32(values.size)]
    return launch(args, 1, lambda: np.array([(values > 0.5).sum()]), (100_096,), (128,))


@WORKLOADS.add
def collatz(rng: Rng, large: bool) -> Launch:
    n = 1 << (18 if large else 11)

    def expected() -> np.ndarray:
        value, count = np.arange(1, n + 1, dtype=u32), np.zeros(n, u32)
        for _ in range(300):
            count += value != 1
            value = np.where(value == 1, value, np.where(value & 1, 3 * value + 1, value // 2))
        return count

    return launch([np.zeros(n, u32)], 0, expected, (n,))


@WORKLOADS.add
def nearest(rng: Rng, large: bool) -> Launch:
    n = 1 << (18 if large else 11)
    points, centres = rng.random((n, 4), f32), rng.random((64, 4), f32)
    return launch([points, centres, np.zeros(n, f32), i32(64)], 2,
                  lambda: np.min([np.linalg.norm(points - centre, axis=1) for centre in centres], 0), (n,), None, 1e-5)


@WORKLOADS.add
def fourier(rng: Rng, large: bool) -> Launch:
    n = 2048 if large else 128
    signal = rng.standard_normal(n, f32)
    return launch([signal, 0 * signal, i32(n)], 1, lambda: abs(np.fft.fft(signal)) ** 2, (n,), None, 1e-4)


@WORKLOADS.add
def activation(rng: Rng, large: bool) -> Launch:
    x = rng.uniform(-6, 6, 1 << (21 if large else 12)).astype(f32)
    return launch([x, 0 * x], 1, lambda: x * np.tanh(np.log1p(np.exp(x))) + abs(x) ** 1.5, x.shape, None, 1e-5)


@WORKLOADS.add
def xtea(rng: Rng, large: bool) -> Launch:
    plain, key = rng.integers(0, 1 << 32, (1 << (19 if large else 11), 2), u32), rng.integers(0, 1 << 32, 4, u32)

    def expected() -> np.ndarray:
        (x, y), total = plain.T.copy(), 0
        for _ in range(32):
            x += (((y << 4) ^ (y >> 5)) + y) ^ u32((total + int(key[total & 3])) % 2**32)
            total = (total + 0x9E3779B9) % 2**32
            y += (((x << 4) ^ (x >> 5)) + x) ^ u32((total + int(key[total >> 11 & 3])) % 2**32)
        return np.stack([x, y], 1)

    return launch([plain, key, 0 * plain], 2, expected, (len(plain),))


@WORKLOADS.add
def neighbours(rng: Rng, large: bool) -> Launch:
    n = 1 << (18 if large else 11)
    first = np.concatenate([[0], rng.integers(1, 32, n).cumsum()]).astype(i32)
    target, label = rng.integers(0, n, first[-1], i32), rng.integers(0, n, n, i32)
    return launch([first, target, label, 0 * label], 3,
                  lambda: np.minimum(label, np.minimum.reduceat(label[target], first[:-1])), (n,))


@WORKLOADS.add
def moving_max(rng: Rng, large: bool) -> Launch:
    values = rng.integers(0, 1 << 20, 1 << (21 if large else 12), i32)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, (7, 0)), 8)
    return launch([values, 0 * values, i32(values.size)], 1, lambda: np.asarray(windows.max(1)), (1,), (1,))


@WORKLOADS.add
def odd_tiles(rng: Rng, large: bool) -> Launch:
    n = 400 if large else 40
    a, b = rng.random((2, n, n), f32)
    return launch([a, b, 0 * a, i32(n)], 2, lambda: a.astype(float) @ b, (n, n), (10, 10), 1e-5)


@WORKLOADS.add
def brighten(rng: Rng, large: bool) -> Launch:
    pixels = rng.integers(0, 256, 1 << (24 if large else 14), np.uint8)
    return launch([pixels, 0 * pixels], 1, lambda: pixels.clip(0, 215) + 40, (pixels.size // 16,))


@WORKLOADS.add
def softplus(rng: Rng, large: bool) -> Launch:
    x = rng.uniform(-6, 6, 1 << (21 if large else 12))
    return launch([x, 0 * x], 1, lambda: np.log1p(np.exp(x)), x.shape, None, 1e-12)
