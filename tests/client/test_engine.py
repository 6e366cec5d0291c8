"""The loop on which every call runs."""

import asyncio
import threading

import pytest

from metax_bench.client.wire.engine import engine


def test_an_interrupt_just_as_the_work_is_handed_over_cancels_it(monkeypatch):
    loop, started, unwound = engine().loop, threading.Event(), threading.Event()
    hand_over = loop.call_soon_threadsafe

    async def work():
        try:
            started.set()
            await asyncio.sleep(60)
        finally:
            unwound.set()

    def interrupted(*arguments):
        monkeypatch.setattr(loop, "call_soon_threadsafe", hand_over)
        hand_over(*arguments)
        assert started.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "call_soon_threadsafe", interrupted)
    with pytest.raises(KeyboardInterrupt):
        engine().run(work())
    assert unwound.is_set()
