"""The firmware under CPython, and the simulated and recorded sensors that it serves."""
