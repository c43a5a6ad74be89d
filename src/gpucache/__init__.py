"""gpucache: ccache for GPU run-time compilation."""

__version__ = "0.1.0"
