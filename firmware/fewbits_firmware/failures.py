"""A sensor's failure in words, with the line that it came from. Imported at the first failure."""

import io
import sys

from fewbits_firmware.checked_sensor import BadSensor

TYPE_CHECKING = False
if TYPE_CHECKING or sys.implementation.name != "micropython":

    def traceback_of(error: BaseException) -> str:
        traceback = __import__("traceback")
        return "".join(traceback.format_exception(error, chain=False))

else:

    def traceback_of(error):
        text = io.StringIO()
        sys.print_exception(error, text)
        return text.getvalue()


_LONGEST_CAUSE = 100  # characters, so that the place still fits a reply
_OUR_FOLDERS = "fewbits_firmware", "fewbits_shared", "fewbits/emulation"


def describe(error: BaseException) -> str:
    """As in "OSError: 5 (read, antenna.py line 12)"."""
    if isinstance(error, BadSensor):
        return str(error)
    cause = ("%s: %s" % (type(error).__name__, error))[:_LONGEST_CAUSE]
    for line in traceback_of(error).split("\n"):
        if line.startswith('  File "') and '", line ' in line:
            path, place = line.split('", line ', 1)
            folder, _, file = path[8:].replace("\\", "/").rpartition("/")
            if not any(folder.endswith(ours) for ours in _OUR_FOLDERS):
                number, _, function = place.partition(", in ")
                return "%s (%s, %s line %s)" % (cause, function, file, number)
    return cause
