"""The failures that users meet. Each message names the cause and the cure."""


class MetaXError(Exception):
    """A failure that is explained well enough to need no traceback. `chinese` says the same to a Chinese reader."""

    exit_code = 1

    def __init__(self, message: object = "", chinese: str | None = None) -> None:
        super().__init__(message)
        self.chinese = chinese

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class SettingsError(MetaXError):
    """Wrong usage, settings or input, found before any call."""

    exit_code = 2


class EvidenceError(MetaXError):
    """Evidence could not be written, or what was read is not evidence."""


class NewerFormatError(EvidenceError):
    """A later release wrote this evidence, which says nothing against it."""
