"""`metax-bench doctor`."""

import sys
from collections.abc import Sequence

from metax_bench.cli.parsing import invoke
from metax_bench.diagnostics.checklist import passed


def doctor(
    *,
    target: str | None = None,
    model: str | None = None,
    api_key_env: str | None = None,
    proxy: str | None = None,
    json: bool = False,
) -> int:
    """Check the token, endpoint, model, log folder, signing key, fonts, kernel and sandbox, without a paid call.

    Args:
        target: gitee, sim, a base URL or a YAML file. Default: METAX_TARGET, else gitee.
        model: The model to look for. Default: the target's own.
        api_key_env: The variable that holds the target's key.
        proxy: An HTTP proxy.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import print_json
    from metax_bench.diagnostics.doctor import machine_checks, target_checks

    checks = [*target_checks(target, model, api_key_env, proxy), *machine_checks()]
    if json:
        print_json({"passed": passed(checks), "checks": checks})
    else:
        print(*checks, sep="\n")
    if failed := [check.name for check in checks if check.verdict == "failed"]:
        print(f"metax-bench: To mend before a run: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


def main(arguments: Sequence[str]) -> int:
    return invoke(doctor, "doctor", arguments)
