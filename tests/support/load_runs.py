"""Capacity runs for tests."""

from mock_server import said

import metax_bench as mb


class Measured:
    """A run without its figures, which take longest."""

    def __init__(self, url, folder=None, cancel=None, api_key_env=None, **settings):
        suite = mb.Capacity(**settings)
        with mb.MetaXClient(url, api_key_env=api_key_env) as client:
            self.folder = folder or mb.start(mb.make_plan(suite, client), yes=True)
            mb.measure(self.folder, suite, client, cancel=cancel, progress=lambda *_: None)
        evidence = mb.Evidence.load(self.folder)
        self.calls, self.summary = evidence.calls, mb.summarise(evidence, mb.evaluate(evidence))
        self.flags = {flag.code: flag.message for flag in self.summary.flags}

    def __call__(self, name, group=None):
        return self.summary.find(f"capacity.{name}", self.folder.plan.models[0], group).value


def after(seconds):
    return [seconds, *said()]
