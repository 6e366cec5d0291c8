"""What a plan says of a launch: everything that shapes the server, and no secret."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from metax_bench.client.targets import redact
from metax_bench.evidence.plan import Launch
from metax_bench.launch.commands import as_text, words_of
from metax_bench.launch.secrets import HIDDEN, SURELY_SECRET, is_secret_name, secrets_in, without_home, without_secrets

if TYPE_CHECKING:
    from metax_bench.launch.section import LaunchSpec


def flags_of(spec: "LaunchSpec") -> dict[str, str]:
    section = spec.section()
    secrets = secrets_in(section.lines, section.env)
    texts = {name: as_text(value) for name, value in spec.values.items()}
    return {name: HIDDEN if text in secrets else without_home(without_secrets(text)) for name, text in texts.items()}


def host_of(ssh: str) -> str:
    """Without the user, and the options that may name a key's file."""
    return words_of(ssh)[-1].rpartition("@")[2]


def record_of(spec: "LaunchSpec", secrets: Iterable[str]) -> Launch:
    section, known = spec.section(), list(secrets)

    def public(text: str) -> str:
        return without_home(redact(without_secrets(text.strip()), known, SURELY_SECRET))

    def variable(name: str, value: str) -> str:
        return HIDDEN if is_secret_name(name) and not value.startswith("env:") else public(value)

    return Launch(
        command=public(section.command or section.up),
        down=public(section.down) or None,
        endpoint=public(spec.endpoint().partition("?")[0]) or None,
        flags=flags_of(spec),
        env={name: variable(name, value) for name, value in section.env.items()},
        ssh=host_of(section.ssh) if section.ssh else None,
        image=section.image or None,
        container_options=public(section.container_options) or None,
        price_per_hour=section.price_per_hour,
        currency=section.currency or None,
        max_hours=section.max_hours,
    )
