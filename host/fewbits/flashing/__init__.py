"""`flash` and `doctor`: everything that works through a board's REPL.

A flash gathers the user's files (`bundle`), checks the options (`settings`), asks the board what it
is and has (`probe`, `listing`), and works out what it should have (`program`, `build`) and what
must change (`plan`). It makes that change so that it can be undone (`transaction`), starts the new
program once (`trial`), and only then lets the old one go. `flasher` takes these steps in turn.
"""
