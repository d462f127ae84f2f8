"""A time of day that is wrong, for one operator."""

import time
from pathlib import Path

from harness.host import output_of


def set_clock(operator, seconds):
    """From now on, Hatchway's day goes on from that time."""
    shim = operator.home / "clock.so"
    if not shim.exists():
        output_of("cc", "-shared", "-fPIC", Path(__file__).with_name("clock.c"), "-o", shim)
        operator.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    operator.env |= {"LD_PRELOAD": str(shim), "CLOCK_SHIFT_S": str(seconds - int(time.time()))}
