# The cffi binding of the headers in native/, which document it.
from typing import Any

ffi: Any
lib: Any
