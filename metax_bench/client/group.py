"""A run's targets, each with a client, and so a key, of its own."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from metax_bench.client.catalogue import is_offered
from metax_bench.client.options import RequestOptions
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Endpoint
from metax_bench.evidence.record import AT, qualified, weakest

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

_CREDENTIAL = re.compile("key|token|auth|secret|cookie|pass|credential|signature", re.IGNORECASE)


def split_name(text: str) -> tuple[str | None, str]:
    """The parts of NAME=VALUE. An equals sign in a URL's query names nothing."""
    found = re.fullmatch(r"([\w.-]+)=(.*)", text, re.DOTALL)
    return (found[1], found[2]) if found else (None, text)


def by_target(flag: str, given: Sequence[str], names: Collection[str | None], shared: bool) -> dict[str | None, str]:
    """A flag's value for each target that has one. Without a name it is for all, if it may be `shared`."""
    values: dict[str | None, str] = {}
    for name, value in map(split_name, given):
        if name is None and len(names) > 1 and not shared:
            raise SettingsError(f"With several targets, say which one {flag} is for: {flag} NAME=VALUE.")
        if name is not None and name not in names:  # not quoted, since a key given by mistake may end in =
            raise SettingsError(f"{flag} NAME=VALUE needs the name of a target, as given in --target NAME=SPEC.")
        if name in values:
            raise SettingsError(f"{flag} is given twice for one target. Keep one.")
        values[name] = value
    return {name: value for name in names if (value := values.get(name, values.get(None, "")))}


class ClientGroup:
    """`clients` has the names that lines give as their `target`: None alone, in a run with one."""

    def __init__(self, clients: Sequence["MetaXClient"]) -> None:
        self.first = clients[0]
        self.clients = {client.target.name if len(clients) > 1 else None: client for client in clients}

    @classmethod
    def of(cls, client: "MetaXClient | ClientGroup") -> "ClientGroup":
        return client if isinstance(client, ClientGroup) else cls([client])

    def route(self, qualified_model: str) -> tuple["MetaXClient", str, str | None]:
        """The client for a model, the model's own name, and its target's."""
        if len(self.clients) == 1:
            return self.first, qualified_model, None
        model, _, target = qualified_model.rpartition(AT)
        if target not in self.clients:
            raise SettingsError(f"{qualified_model!r} names none of the targets. Write it as MODEL{AT}TARGET.")
        return self.clients[target], model, target

    def client_for(self, qualified_model: str) -> "MetaXClient":
        return self.route(qualified_model)[0]

    def _named(self, wanted: str) -> tuple[list[str | None], str]:
        """The target that TARGET=MODEL or a qualified name asks for, if any, and the model."""
        before, after = split_name(wanted), wanted.rpartition(AT)
        for name, model in (before, (after[2] if after[1] else None, after[0])):
            if name and (keys := [key for key, client in self.clients.items() if client.target.name == name]):
                return keys, model
        return [], wanted

    def find_model(self, wanted: str) -> str:
        """One model's qualified name. Its target need be named only if several offer it."""
        targets, model = self._named(wanted)
        targets = targets or [t for t, each in self.clients.items() if t is None or is_offered(model, each.models())]
        if len(targets) != 1:
            raise SettingsError(f"Say which target has {model!r}, as in {next(iter(self.clients))}={model}.")
        return qualified(self.clients[targets[0]].choose_models([model])[0], targets[0])

    def choose_models(self, wanted: Sequence[str] = (), assisting: Sequence[str] = ()) -> list[str]:
        """Each target's wanted models, or else its default one, by their qualified names.

        The target of an `assisting` model, such as a judge, is measured only where `wanted` names it.
        """
        named, chosen = [self._named(model) for model in wanted], []
        spared = {self.route(self.find_model(model))[2] for model in assisting} - {None}
        for target, client in self.clients.items():
            own = [model for targets, model in named if target in targets or not (targets or target in spared)]
            if own or target not in spared:
                chosen += [qualified(model, target) for model in client.choose_models(own)]
        return chosen

    def published(self) -> tuple[Endpoint, dict[str, Endpoint]]:
        """A plan's `target` and `targets`."""
        each = {name: client.target.published() for name, client in self.clients.items() if name}
        if not each:
            return self.first.target.published(), {}
        grade = weakest(endpoint.attribution for endpoint in each.values())
        return Endpoint(kind="several", url=None, attribution=grade, keyed=any(e.keyed for e in each.values())), each


def has_sweep(targets: Sequence[str]) -> bool:
    """Whether a value of --target, or else METAX_TARGET, stands for several servers."""
    from metax_bench.client.targets import spec_of

    with contextlib.suppress(SettingsError):  # opening the targets says it better
        specs = (spec_of(split_name(target)[1]) for target in targets or [""])
        return any(spec.launch and spec.launch.sweep for spec in specs)
    return False


def check_shared_headers(request: RequestOptions, targets: int) -> None:
    if targets > 1 and (private := next(filter(_CREDENTIAL.search, request.headers), None)):
        raise SettingsError(f"--header {private} would reach every target. Give it to the one that it is for, in YAML.")


@contextlib.contextmanager
def open_targets(
    targets: Sequence[str] = (),
    api_key_env: Sequence[str] = (),
    proxy: Sequence[str] = (),
    request: RequestOptions | None = None,
    frozen: Mapping[str | None, Endpoint] | None = None,
) -> Iterator["MetaXClient | ClientGroup"]:
    """The client of one target, or the group of several. The lists are their flags' values.

    `request` is for every target. `frozen` has the targets of a run that is being resumed.
    """
    from metax_bench.client.chat import MetaXClient

    specs = [split_name(target) for target in targets or [""]]
    names = [name for name, _ in specs]
    if len(specs) > 1 and (None in names or len(set(names)) < len(names)):
        raise SettingsError("Give each of several targets a name of its own: --target a=URL --target b=URL.")
    if empty := [name for name, spec in specs if name and not spec.strip()]:
        raise SettingsError(f"--target {empty[0]}= names no target. Add gitee, sim, a base URL or a YAML file.")
    keys, proxies = by_target("--api-key-env", api_key_env, names, False), by_target("--proxy", proxy, names, True)
    request = request or RequestOptions()
    check_shared_headers(request, len(specs))
    with contextlib.ExitStack() as stack:
        clients = []
        for name, spec in specs:
            client = MetaXClient(spec, api_key_env=keys.get(name), proxy=proxies.get(name), request=request)
            if frozen and name in frozen:
                client.target.take_up(frozen[name])
            clients.append(stack.enter_context(client))
            clients[-1].target.name = name
        yield ClientGroup(clients) if len(clients) > 1 else clients[0]
