"""Tuning results: which candidate ran fastest, by device model and driver. See docs/tuning.md."""
