"""A study: several runs on several targets, under one seal, with one page that decides.

Its folder is a run's folder whose operations are the runs, each a sealed folder of its own under `runs/`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
