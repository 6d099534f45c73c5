"""Noise models, standings and change detection: numbers in, numbers out."""
