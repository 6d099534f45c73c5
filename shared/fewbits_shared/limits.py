"""The limits that both ends enforce."""

MAX_ARMS = 1024  # per board
MAX_AXES = 6
MAX_SETTINGS = 1_000_000  # combinations of the axes' values
MAX_NAME = 64  # bytes of UTF-8 in an arm's name or a unit
MAX_READING = 1e30  # magnitude; sums of readings must fit a float32
MAX_SIZE = 1 << 26  # readings in a group
MAX_ORDERS = 128  # arms in a request
MAX_VALUES = 1024  # groups in a request, over all its arms
MAX_REQUEST = 4096  # bytes
MAX_REPLY = 72 * 1024  # bytes; a greeting with the most and longest names
MIN_FRAME = 32  # bytes on the wire
MAX_FRAME = 250  # bytes on the wire; fits the smallest console input buffer
MAX_FAILURES = 32  # in a row, before the board gives an arm up
