"""Read recordings and arm features from CSV and TSV files, as people save them."""

from fewbits.tables.features import read_features
from fewbits.tables.recording import Recording, read_recording

__all__ = ["Recording", "read_features", "read_recording"]
