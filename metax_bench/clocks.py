"""Clocks and timers that are as fine on Windows as elsewhere. By default they tick there every 15.6 ms."""

import sys
import time
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio

Loop = TypeVar("Loop", bound="asyncio.AbstractEventLoop")

if sys.platform == "win32":
    import ctypes

    _TICKS_AT_1970, _TICKS_A_SECOND = 116_444_736_000_000_000, 10_000_000
    _read_ticks = ctypes.PyDLL("kernel32").GetSystemTimePreciseAsFileTime  # PyDLL keeps the GIL

    def wall_time() -> float:
        """Seconds since 1970, as `time.time` gives them from Python 3.13."""
        _read_ticks(ctypes.byref(ticks := ctypes.c_uint64()))
        return (ticks.value - _TICKS_AT_1970) / _TICKS_A_SECOND

else:
    wall_time = time.time


def punctual(loop: Loop) -> Loop:
    """The loop, with timers that never fire early, as asyncio lets them by one tick of its clock."""
    if sys.platform == "win32":
        vars(loop).update(time=time.perf_counter, _clock_resolution=time.get_clock_info("perf_counter").resolution)
        ctypes.WinDLL("winmm").timeBeginPeriod(1)  # or this process's waits would end up to a tick late
    return loop
