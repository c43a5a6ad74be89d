"""pygfx draws one offscreen frame with several materials. It runs on wgpu, which keeps no pipeline
cache. Needs pygfx; set WGPU_BACKEND_TYPE=Vulkan where wgpu would choose OpenGL."""

import hashlib
import json
import time

import numpy as np
import pygfx as gfx
from rendercanvas.offscreen import RenderCanvas

scene = gfx.Scene()
for index, kind in enumerate(["Basic", "Phong", "Standard", "Normal"]):
    mesh = gfx.Mesh(gfx.torus_knot_geometry(0.6, 0.2), getattr(gfx, f"Mesh{kind}Material")())
    mesh.local.x = 2 * index - 3
    scene.add(mesh)
points = np.random.default_rng(0).normal(size=(50, 3)).astype("f4")
scene.add(gfx.Line(gfx.Geometry(positions=points), gfx.LineMaterial()))
scene.add(gfx.Points(gfx.Geometry(positions=points), gfx.PointsMaterial()))
scene.add(gfx.AmbientLight(), gfx.DirectionalLight())

camera, canvas = gfx.PerspectiveCamera(60), RenderCanvas(size=(256, 256))
camera.show_object(scene)
renderer = gfx.renderers.WgpuRenderer(canvas)
canvas.request_draw(lambda: renderer.render(scene, camera))
start = time.perf_counter()
frame = np.asarray(canvas.draw())
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "output": hashlib.sha256(frame.tobytes()).hexdigest()[:16]}))
