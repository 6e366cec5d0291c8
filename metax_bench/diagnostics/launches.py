"""What `doctor` says of launched targets. It starts none."""

import shutil
from collections.abc import Iterator

from metax_bench.client.target_file import TargetSpec
from metax_bench.client.targets import open_target
from metax_bench.diagnostics.checklist import Check
from metax_bench.launch.ledger import entries
from metax_bench.launch.permission import launching, question
from metax_bench.launch.section import combinations


def launch_checks(spec: TargetSpec, api_key_env: str | None, proxy: str | None) -> list[Check]:
    each = [one for _, one in combinations(spec)]
    with launching(start=False), open_target(each[0], api_key_env, proxy) as target:
        assert target.launch and each[0].launch
        section, said = each[0].launch.section(), question(target.launch)
    engines = [section.container_engine] if section.container_engine else ["docker", "podman"]
    needed = ["ssh"] if section.ssh else engines if section.image else []
    if needed and not any(map(shutil.which, needed)):
        launch = Check("launch", "failed", f"The target needs {' or '.join(needed)}. Install it, or put it on PATH.")
    else:
        launch = Check("launch", "ok", said + (f" It is the first of {len(each)} combinations." if each[1:] else ""))
    return [
        launch,
        *(Check(name, "skipped", "Only a run starts the server.") for name in ("token", "endpoint", "model")),
    ]


def leftovers() -> Iterator[Check]:
    found, problems = entries()
    for entry in found:
        if entry.in_use:
            yield Check("launched", "ok", f"In use by a run: {entry}")
        else:
            yield Check("leftover", "warning", f"{entry}. Remove it with: metax-bench down")
    yield from (Check("leftover", "warning", problem) for problem in problems)
