"""Spare the decoder from stepping through `managedFields`, which is often half of an event."""

_OPENING = b',"managedFields":['


def without_managed_fields(line: bytes) -> bytes:
    """`line` with its first `managedFields` array emptied, or as it is, or else not JSON at all.

    The opening cannot lie in a string, where its quotes would be escaped. If the next bracket is a
    `]`, it closes the array, unless it lies in a string. Then the cut leaves an odd number of
    quotes. So whatever still decodes was cut in the right place.
    """
    opening = line.find(_OPENING)
    start = opening + len(_OPENING)
    end = line.find(b"]", start)
    if opening < 0 or end < 0 or line.find(b"[", start, end) >= 0:
        return line
    return line[:start] + line[end:]
