"""One run from start to end: its options, budgets, loop, state and journal."""
