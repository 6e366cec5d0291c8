"""Benchmark LLMs served on MetaX GPUs, and leave evidence that a stranger can check.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import metax_bench` is quick.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
