"""`--each`: a run of its own for every board, side by side, with one journal."""
