"""The benchmark. Each module here that has `measure(bench)` is a suite."""
