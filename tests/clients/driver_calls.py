"""driver_calls.py LIBRARY MODULES: loads PTX through the driver's double; see support/client.py."""

import ctypes
import json
import sys

lib = ctypes.CDLL(sys.argv[1])
lib.cuInit(0)
seen = []
for module in json.loads(sys.argv[2]):
    cubin = ctypes.c_char_p()
    code = lib.cuModuleLoadData(ctypes.byref(cubin), module["ptx"].encode())
    seen.append({"code": code, "cubin": cubin.value.decode()})
    exec(module.get("after", ""))
counts = (ctypes.c_int * 2)()
lib.cuFakeCounts(counts)
print(json.dumps({"seen": seen, "compiled": counts[0] > 0, "saw_damage": counts[1] > 0}))
