"""The options of `best` and `run`, each declared once. docs/reference.md describes them."""

from fewbits.experiment.options.base import Options, PathLike, new_seed
from fewbits.experiment.options.best import RUNNING_METHODS, BestOptions
from fewbits.experiment.options.run import RunOptions

__all__ = ["RUNNING_METHODS", "BestOptions", "Options", "PathLike", "RunOptions", "new_seed"]
