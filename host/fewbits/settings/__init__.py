"""Settings that are numbers: their axes, their names, and narrowing them with `--only`."""
