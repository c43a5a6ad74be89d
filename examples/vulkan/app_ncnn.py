"""ncnn runs a small MobileNet-style network with seeded weights. It keeps a VkPipelineCache, but
doesn't save it. Needs ncnn and numpy."""

import hashlib
import json
import tempfile
import time
from pathlib import Path

import ncnn
import numpy as np

rng = np.random.default_rng(0)
layers, weights = ["Input in 0 1 b0 0=112 1=112 2=3"], []


def add(kind, options, size=0, biases=0):
    index = len(layers)
    layers.append(f"{kind} l{index} 1 1 b{index - 1} b{index} {options}")
    if size:
        values = rng.standard_normal(size) * (2 * biases / size) ** 0.5
        weights.extend([bytes(4), values.astype("f4").tobytes(), bytes(4 * biases)])


def convolve(inputs, outputs, kernel, stride):
    size = inputs * outputs * kernel * kernel
    options = f"0={outputs} 1={kernel} 3={stride} 4={kernel // 2} 5=1 6={size} 9=1"
    add("Convolution", options, size, outputs)


convolve(3, 16, 3, 2)
width = 16
for wider, stride in [(24, 1), (32, 2), (48, 1), (64, 2), (96, 1), (128, 2), (160, 1)]:
    options = f"0={width} 1=3 3={stride} 4=1 5=1 6={width * 9} 7={width} 9=1"
    add("ConvolutionDepthWise", options, width * 9, width)
    convolve(width, wider, 1, 1)
    convolve(wider, wider, 3, 1)
    width = wider
add("Pooling", "0=1 4=1")
add("InnerProduct", f"0=100 1=1 2={width * 100}", width * 100, 100)
add("Softmax", "0=0 1=1")

net = ncnn.Net()
net.opt.use_vulkan_compute = True
net.set_vulkan_device(0)
with tempfile.TemporaryDirectory() as folder:
    graph, model = Path(folder, "graph"), Path(folder, "model")
    graph.write_text("\n".join(["7767517", f"{len(layers)} {len(layers)}", *layers, ""]))
    model.write_bytes(b"".join(weights))
    start = time.perf_counter()
    assert net.load_param(str(graph)) == 0
    assert net.load_model(str(model)) == 0
    seconds = time.perf_counter() - start

image = rng.random((3, 112, 112), "f4")
extractor = net.create_extractor()
extractor.input("b0", ncnn.Mat(image).clone())
status, scores = extractor.extract(f"b{len(layers) - 1}")
assert status == 0
output = hashlib.sha256(np.array(scores).tobytes()).hexdigest()[:16]
print(json.dumps({"seconds": seconds, "output": output}), flush=True)
del extractor
net.clear()
del net
ncnn.destroy_gpu_instance()
