"""Methods side by side on the same seeded problems, through the emulated firmware."""

from fewbits.comparing.call import compare
from fewbits.comparing.comparison import Comparison

__all__ = ["Comparison", "compare"]
