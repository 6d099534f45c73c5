"""The public handle on one board or many, the routing behind it, and connecting."""
