"""The failure of one attempt, which the run outlives."""

from metax_bench.errors import MetaXError


class AttemptError(MetaXError):
    """An attempt gave no result that can be believed, whatever its harness's exit code. `kind` is what failed."""

    def __init__(self, kind: str, cause: str = "") -> None:
        super().__init__(cause)
        self.kind = kind
