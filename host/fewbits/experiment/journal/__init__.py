"""The journal: a run as JSON Lines, only ever appended to. docs/journal.md gives the format."""
