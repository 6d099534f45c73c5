"""What host and board say through an MQTT broker, around their frames.

A board has three topics under its own. On STATE it keeps a retained announcement: `OFFLINE`, or
`ONLINE`, its ticket in hex and, while it serves a host, that host's id in hex.

A message on IN is the ticket, the host's id and a rising count, and then a frame, `RELEASE`, or
nothing, which only says that the host is still there. One on OUT is the host's id and a frame.
"""

STATE = "/state"
IN = "/in"
OUT = "/out"

ONLINE = b"fewbits online"
OFFLINE = b"fewbits offline"
RELEASE = b"\0"

FIELD_BYTES = 4  # of a ticket, a host's id and a count
LEASE_SECONDS = 10  # of silence, after which a board no longer keeps itself for its host
KEEPALIVE_SECONDS = 30  # a broker publishes a board's will after 1.5 times this much silence
