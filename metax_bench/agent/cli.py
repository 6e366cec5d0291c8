"""`metax-copilot`."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from metax_bench.agent.options import CopilotOptions
from metax_bench.cli import guarded, spare_collections
from metax_bench.cli.parsing import invoke, with_flags
from metax_bench.errors import SettingsError

PROGRAM = "metax-copilot"


def dispatch(arguments: Sequence[str]) -> int:
    def copilot(*question: str, **given: Any) -> int:
        """An agent that helps to choose and measure models, in English or Chinese.

        Args:
            question: Answer this one question, and leave. Without it, a conversation starts.
        """
        from metax_bench.agent.session import converse

        if question and not "".join(question).strip():
            raise SettingsError("The question is empty. Give one, or leave it out for a conversation.")
        if re.search("[\ud800-\udfff]", "".join(question)):
            raise SettingsError("The question is not text in this locale. Set PYTHONUTF8=1, or use a UTF-8 locale.")
        return converse(CopilotOptions(**given), " ".join(question) or None)

    return guarded(lambda: invoke(with_flags(copilot, CopilotOptions), "", arguments, program=PROGRAM), PROGRAM)


def main() -> None:
    spare_collections()
    sys.exit(dispatch(sys.argv[1:]))


if __name__ == "__main__":
    main()
