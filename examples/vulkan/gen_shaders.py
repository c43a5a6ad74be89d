"""Writes COUNT distinct compute shaders, the same each time, as FOLDER/c0.spv, c1.spv and so on.

They are tiled matrix products, convolutions, fractal noise and FFT butterflies. Each reads
float[65536] at binding 0 and writes as many at binding 1; constant 0 is a scale.
Needs glslangValidator."""

import argparse
import math
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HEAD = """#version 450
layout(local_size_x=64) in;
layout(constant_id=0) const float S=1.0;
layout(binding=0) readonly buffer A{float a[];};
layout(binding=1) writeonly buffer O{float o[];};
layout(push_constant) uniform P{uint n;} p;
"""
MAIN = "void main(){uint g=gl_GlobalInvocationID.x;\n"
NOISE = """float h(vec3 q){return fract(sin(dot(q,vec3(12.9898,78.233,37.719)))*43758.5453);}
float nz(vec3 x){vec3 i=floor(x),f=fract(x);f=f*f*(3.-2.*f);vec2 e=vec2(0,1);
return mix(mix(mix(h(i),h(i+e.yxx),f.x),mix(h(i+e.xyx),h(i+e.yyx),f.x),f.y),
           mix(mix(h(i+e.xxy),h(i+e.yxy),f.x),mix(h(i+e.xyy),h(i+e.yyy),f.x),f.y),f.z);}
"""


def output(rng, index, value, spread):
    scaled = f"({value}*S*{rng.random() * spread:.7f})"
    activation = rng.choice(["max(%s,0.)", "tanh(%s)", "1./(1.+exp(-%s))", "clamp(%s,0.,6.)"])
    return f"o[g*64+{index}]={activation % scaled};\n"


def gemm(rng):
    m, n, k = rng.choice([4, 6, 8]), rng.choice([4, 8]), rng.choice([4, 8, 16])
    cells = [(i, j) for i in range(m) for j in range(n)]
    yield "shared float t[2048];" + MAIN + "uint l=gl_LocalInvocationID.x;"
    yield from (f"float c{i}_{j}=0.;" for i, j in cells)
    yield "for(uint k=0;k<p.n;k++){for(uint i=l;i<2048;i+=64)t[i]=a[(k*2048+i+g)&65535];barrier();"
    for q in range(k):
        yield "{"
        yield from (f"float x{i}=t[(l&7)*{m}+{q * 64 + i}];" for i in range(m))
        yield from (f"float y{j}=t[(l>>3)*{n}+{1024 + q * 64 + j}];" for j in range(n))
        yield from (f"c{i}_{j}+=x{i}*y{j};" for i, j in cells)
        yield "}\n"
    yield "barrier();}\n"
    yield from (output(rng, i * n + j, f"c{i}_{j}", 0.01) for i, j in cells)


def convolution(rng):
    k, c = rng.choice([3, 5, 7]), rng.choice([2, 4, 8])
    yield MAIN
    yield from (f"float c{i}=0.;" for i in range(c))
    yield "for(uint k=0;k<p.n;k++){\n"
    for y in range(k):
        for x in range(k):
            yield f"{{float v=(g+{x}<200+k*{y})?a[(g+k*4096+{y * 256 + x})&65535]:0.;"
            yield from (f"c{i}+=v*a[k*512+{(y * k + x) * c + i}];" for i in range(c))
            yield "}\n"
    yield "}"
    yield from (output(rng, i, f"c{i}", 0.1) for i in range(c))


def noise(rng):
    yield NOISE + MAIN + "vec3 q=vec3(a[g],a[g+64],a[g+128]);float v=0.;\n"
    for _ in range(rng.randint(4, 24)):
        yield f"v+={rng.random():.5f}*nz(q);q=q.yzx*{1 + rng.random():.5f}+v;\n"
    yield "o[g*64]=v*S;"


def fft(rng):
    n = rng.choice([16, 32, 32, 64])
    yield MAIN
    for i in range(n):
        yield f"vec2 v{i}=vec2(a[g*128+{2 * i}],a[g*128+{2 * i + 1}])*{rng.random():.5f};"
    d = n // 2
    while d:
        for i in (i for i in range(n) if not i & d):
            angle = -math.pi * (i % d) / d
            cos, sin = math.cos(angle), math.sin(angle)
            yield f"{{vec2 t=v{i}-v{i + d};v{i}+=v{i + d};"
            yield f"v{i + d}=mat2({cos:.7f},{sin:.7f},{-sin:.7f},{cos:.7f})*t;}}\n"
        d //= 2
    yield from (f"o[g*64+{i}]=length(v{i})*S;" for i in range(n))


def build(folder, index):
    body = "".join((gemm, convolution, noise, fft)[index % 4](random.Random(index)))
    command = ["glslangValidator", "-V", "--stdin", "-S", "comp", "-o", folder / f"c{index}.spv"]
    subprocess.run(command, input=HEAD + body + "}", text=True, check=True, capture_output=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("count", type=int, nargs="?", default=200, metavar="COUNT")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda index: build(args.folder, index), range(args.count)))
