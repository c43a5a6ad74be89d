"""The demo. Each module here that has `show(bench)` is one part of it."""
