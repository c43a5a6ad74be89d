"""Tunes the tiles of a matrix multiply through CuPy: python matmul.py [SIZE]

Run it again, or on another host that shares the remote or has imported a bundle: it times nothing.
"""

import hashlib
import sys

import cupy as cp

import gpucache

SOURCE = r"""
// A block makes a TILE x TILE part of c, and each thread WORK x WORK of that.
extern "C" __global__ void matmul(const float *a, const float *b, float *c, int n) {
    constexpr int SIDE = TILE / WORK;
    __shared__ float left[DEPTH][TILE + 1], top[DEPTH][TILE];
    int row = blockIdx.y * TILE, column = blockIdx.x * TILE;
    float sums[WORK][WORK] = {};
    for (int start = 0; start < n; start += DEPTH) {
        for (int i = threadIdx.y * SIDE + threadIdx.x; i < TILE * DEPTH; i += SIDE * SIDE) {
            left[i % DEPTH][i / DEPTH] = a[(row + i / DEPTH) * n + start + i % DEPTH];
            top[i / TILE][i % TILE] = b[(start + i / TILE) * n + column + i % TILE];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            for (int y = 0; y < WORK; y++)
                for (int x = 0; x < WORK; x++)
                    sums[y][x] += left[k][threadIdx.y + y * SIDE] * top[k][threadIdx.x + x * SIDE];
        __syncthreads();
    }
    for (int y = 0; y < WORK; y++)
        for (int x = 0; x < WORK; x++)
            c[(row + threadIdx.y + y * SIDE) * n + column + threadIdx.x + x * SIDE] = sums[y][x];
}
"""
CANDIDATES = [
    {"TILE": tile, "WORK": work, "DEPTH": depth}
    for tile in (32, 64, 128)
    for work in (2, 4, 8)
    for depth in (8, 16)
    if tile // work <= 32
]

n = int(sys.argv[1]) if len(sys.argv) > 1 else 2048
if n <= 0 or n % 128:
    sys.exit("the size must be a multiple of 128")
a, b = cp.random.default_rng(0).random((2, n, n), dtype=cp.float32)
expected = a @ b


def multiply(config):
    options = tuple(f"-D{name}={value}" for name, value in config.items())
    kernel, c = cp.RawKernel(SOURCE, "matmul", options), cp.empty_like(a)
    grid, block = (n // config["TILE"],) * 2, (config["TILE"] // config["WORK"],) * 2
    return lambda: kernel(grid, block, (a, b, c, cp.int32(n))) or c


def seconds(config):
    launch, start, end = multiply(config), cp.cuda.Event(), cp.cuda.Event()
    if not cp.allclose(launch(), expected, rtol=1e-3):
        raise ValueError("the product is wrong")
    start.record()
    for _ in range(5):
        launch()
    end.record()
    end.synchronize()
    return cp.cuda.get_elapsed_time(start, end) / 5e3


source = hashlib.sha256(SOURCE.encode()).hexdigest()[:16]
problem = {"shape": (n, n, n), "dtype": a.dtype, "source": source}
tuned = gpucache.Tuner().best("matmul", problem, CANDIDATES, seconds)
assert cp.allclose(multiply(tuned.best)(), expected, rtol=1e-3)
print(f"OK {tuned.best}: {2 * n**3 / tuned.seconds / 1e12:.1f} TFLOP/s")
print(f"timed {tuned.measured} of {len(CANDIDATES)} candidates; {len(tuned.failed)} failed")
