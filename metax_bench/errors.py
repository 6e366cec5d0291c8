"""The failures that users meet. Each message names the cause and the cure."""


class MetaXError(Exception):
    """A failure that is explained well enough to need no traceback."""

    exit_code = 1

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class SettingsError(MetaXError):
    """Wrong usage, settings or input, found before any call."""

    exit_code = 2


class EvidenceError(MetaXError):
    """Evidence could not be written, or what was read is not evidence."""
