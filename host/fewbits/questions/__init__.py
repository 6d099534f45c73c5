"""What a run must show before it may answer, and the form of the answer."""
