"""Where calls go, with which key, and what may be claimed of who answers."""

import base64
import contextlib
import dataclasses
import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import quote

import httpx2

from metax_bench import __version__, plugins
from metax_bench.client.dialects.messages import VERSION as MESSAGES_VERSION
from metax_bench.client.options import RequestOptions
from metax_bench.client.target_file import Described, TargetSpec, read_target_file
from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Endpoint, Hardware, Launch
from metax_bench.evidence.platform import GITEE_HOST, PLATFORM_HOSTS, PLATFORM_MESSAGES_PATH
from metax_bench.evidence.record import Attribution

if TYPE_CHECKING:
    from metax_bench.launch.server import Server

RESERVED_HEADERS = frozenset({"x-failover-enabled", "authorization", "host", "content-length", "transfer-encoding"})
COMPUTE_HEADERS = frozenset({"x-compute-id", "x-package"})  # on the platform, these choose who answers
PLATFORM_DEFAULT_MODEL = "DeepSeek-V3.2"


@dataclasses.dataclass(kw_only=True, repr=False)
class Target:
    """A kind of target is a plug-in: a context manager that takes its `settings` as keywords, and yields one of these."""

    kind: str
    url: httpx2.URL
    attribution: Attribution = "declared"
    key: str | None = None
    key_env: str | None = None  # the variable that the key came from
    default_model: str | None = None
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)
    proxy: httpx2.URL | None = None
    name: str | None = None  # as the user gave it, in NAME=SPEC
    hardware: Hardware | None = None
    options: RequestOptions = dataclasses.field(default_factory=RequestOptions)
    launch: Launch | None = None
    server: "Server | None" = None  # with a `launch`, once it runs
    withheld: Sequence[str] = ()  # further secrets that the server knows

    def __post_init__(self) -> None:
        if self.key and not re.fullmatch(r"[!-~]+", self.key):
            raise SettingsError("The key holds a space or a character that is not ASCII. Copy it again.")
        given = {name: _header_value(value) for name, value in self.options.headers.items()}
        self.headers = self._checked({**self.headers, **given})
        self.options.check_api()
        if self.options.cert_sha256 and (self.on_platform or self.url.scheme != "https"):
            raise SettingsError("--cert-sha256 is for a server of your own, at an https:// address. Leave it out.")

    @classmethod
    def of(cls, endpoint: Endpoint, key: str | None) -> "Target":
        """A target from what was published of it, and its key."""
        return cls(
            kind=endpoint.kind,
            url=httpx2.URL(endpoint.url or ""),
            attribution=endpoint.attribution,
            key=key,
            proxy=httpx2.URL(endpoint.proxy) if endpoint.proxy else None,
            name=endpoint.name,
            options=options_of(endpoint),
        )

    def take_up(self, frozen: Endpoint) -> None:
        """On resuming, the request options that are not given again stay as they were."""
        self.options = options_of(frozen).under(self.options)
        if lacking := sorted({*frozen.headers} - {*self.headers}):
            raise SettingsError(f"The run sent the header {lacking[0]}, whose value was not saved. Give it again.")

    @property
    def on_platform(self) -> bool:
        return self.url.host.rstrip(".") in PLATFORM_HOSTS

    @property
    def started(self) -> bool:
        """False for a launched target that was opened only to plan. Nothing may be sent to its address."""
        return not self.launch or bool(self.server)

    @property
    def indirect(self) -> bool:
        """Whether its address may be this machine's while its server is elsewhere."""
        return bool(self.proxy or (self.launch and (self.launch.tunnel or self.launch.down)))

    def _checked(self, headers: Mapping[str, str]) -> dict[str, str]:
        reserved = RESERVED_HEADERS | COMPUTE_HEADERS if self.attribution == "pinned" else RESERVED_HEADERS
        for name, value in headers.items():
            if name.lower().replace("_", "-") in reserved:
                raise SettingsError(f"The header {name} is set by metax-bench and cannot be overridden. Leave it out.")
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
                raise SettingsError(f"The header {name!r} holds a character that HTTP does not allow.")
        return {name.lower(): value.strip() for name, value in headers.items()}

    def url_of(self, path: str) -> str:
        if self.launch and not self.server:
            raise SettingsError("This target's server has not been started, so it can be planned but not called.")
        if "://" in path.partition("?")[0]:
            return path
        if path == "/messages" and self.on_platform:
            return public_url(self.url.copy_with(path=PLATFORM_MESSAGES_PATH)) + path
        return self.base_url + path

    def headers_for(self, path: str, more: Mapping[str, str]) -> dict[str, str]:
        headers = self.request_headers
        if path == "/messages":
            headers = {
                "anthropic-version": MESSAGES_VERSION,
                **({"x-api-key": self.key} if self.key else {}),
                **headers,
            }
        return {**headers, **self._checked(more)} if more else headers

    def __repr__(self) -> str:
        return f"Target({self.kind}, {self.base_url})"

    @cached_property
    def base_url(self) -> str:
        return public_url(self.url)

    @cached_property
    def proxy_url(self) -> str | None:
        return public_url(self.proxy) if self.proxy else None

    @property
    def services(self) -> list[str]:
        """Its names in the price table, the most particular last."""
        service = "sim" if self.attribution == "simulated" else self.url.host
        same_account = [GITEE_HOST] if service.endswith("moark.com") and self.on_platform else []
        return [*same_account, service, f"{self.url.host}:{port_of(self.url)}", *([self.name] if self.name else [])]

    @property
    def forwarded(self) -> bool:
        """Whether a proxy reads each request, instead of passing TLS through."""
        return self.proxy is not None and self.url.scheme == "http"

    @property
    def proxy_headers(self) -> dict[str, str]:
        return {"Proxy-Authorization": f"Basic {_basic(self.proxy)}"} if self.proxy and self.proxy.userinfo else {}

    @cached_property
    def request_headers(self) -> dict[str, str]:
        headers = {
            "accept": "application/json",
            "content-type": "application/json",
            "accept-encoding": "identity",  # a compressor would hold tokens back
            "user-agent": f"metax-bench/{__version__}",
            **self.headers,
            **(self.proxy_headers if self.forwarded else {}),
        }
        if self.key or self.url.userinfo:
            headers["Authorization"] = f"Bearer {self.key}" if self.key else f"Basic {_basic(self.url)}"
        if self.on_platform:
            headers["X-Failover-Enabled"] = "false"
        return headers

    def published(self) -> Endpoint:
        keyed = bool(self.key or self.url.userinfo or self.url.query or self.headers)
        return Endpoint(
            kind=self.kind,
            url=self.base_url if self.started else None,
            attribution=self.attribution,
            keyed=keyed,
            proxy=self.proxy_url,
            name=self.name,
            api=self.options.api or "chat",
            request={name: value for name, value in self.options.of_body.items() if name != "api"},
            headers=sorted(self.headers),
            cert_sha256=self.options.cert_sha256 or None,
            hardware=self.hardware,
            launch=self.launch,
        )

    @cached_property
    def secrets(self) -> list[str]:
        found = [self.key or "", *self.headers.values(), *self.url.params.values(), *self.withheld]
        for url in (self.url, self.proxy):
            if url and url.userinfo:
                found += [url.password or url.username, _basic(url)]
        return spellings(found)


def port_of(url: httpx2.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def spellings(secrets: list[str]) -> list[str]:
    """The forms in which a server may echo secrets, longest first."""
    forms = {form for text in secrets for form in (text, quote(text, safe=""), json.dumps(text)[1:-1]) if text}
    return sorted(forms | {form.replace("/", r"\/") for form in forms}, key=len, reverse=True)


def redact(text: str, secrets: list[str], shortest: int = 4) -> str:
    """Text without the secrets. Those under `shortest` characters are left, as they would match ordinary words."""
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "[redacted]")
    return text


def options_of(endpoint: Endpoint) -> RequestOptions:
    return RequestOptions.pick({**endpoint.request, "api": endpoint.api, "cert_sha256": endpoint.cert_sha256 or ""})


def _header_value(given: str) -> str:
    return key_in(given.strip()[4:]) if given.strip().startswith("env:") else given


def _basic(url: httpx2.URL) -> str:
    return base64.b64encode(f"{url.username}:{url.password}".encode()).decode()


def public_url(url: httpx2.URL) -> str:
    """A URL without its password and query."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def parse_url(text: str, what: str, schemes: tuple[str, ...] = ("http", "https")) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL(text.strip())
        if url.scheme in schemes and url.raw_host.decode().encode("idna") and 0 < (url.port or 1) < 65536:
            return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions"))
    raise SettingsError(f"{what} is not a valid address. Write it like {schemes[0]}://host:8000.")


@contextlib.contextmanager
def gitee() -> Iterator[Target]:
    """Gitee.AI, pinned to its own host, with failover off."""
    url = parse_url(variable("GITEE_AI_BASE_URL", f"https://{GITEE_HOST}/v1"), "GITEE_AI_BASE_URL")
    if url.scheme != "https" or url.host not in PLATFORM_HOSTS or url.userinfo:
        raise SettingsError(
            f"GITEE_AI_BASE_URL is {public_url(url)}, but the gitee target goes only to https:// and {', '.join(PLATFORM_HOSTS)}. "
            "For another server, pass its URL as the target."
        )
    if not (token := variable("GITEE_AI_TOKEN")):
        raise SettingsError(
            "GITEE_AI_TOKEN is not set. Put your Gitee.AI access token in the environment or in .env, "
            "or try the simulator with the target sim."
        )
    model = variable("METAX_DEFAULT_MODEL", PLATFORM_DEFAULT_MODEL)
    yield Target(kind="gitee", url=url, attribution="pinned", key=token, key_env="GITEE_AI_TOKEN", default_model=model)


def key_in(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or not (key := variable(name)):
        # What is not plainly a variable's name may be the key itself, given by mistake.
        which = name if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", name) and len(name) < 32 else "that was named"
        raise SettingsError(f"The variable {which} for the key is not set. Set it in the environment or in .env.")
    return key


def spec_of(name: str | TargetSpec | None) -> TargetSpec:
    """What a kind's name, a base URL or a YAML file describes. Without one, METAX_TARGET says, or it is gitee."""
    if isinstance(name, TargetSpec):
        return name
    name, kinds = name or variable("METAX_TARGET", "gitee"), plugins.installed("targets")
    if name in kinds or "://" in name:
        return TargetSpec(Described(name), RequestOptions())
    if name.lower().endswith((".yaml", ".yml")) or Path(name).is_file():
        return read_target_file(Path(name))
    listed = ", ".join(sorted(kinds))
    raise SettingsError(f"The target must be one of {listed}, a URL like http://host:8000/v1, or a YAML file.")


def _of_kind(described: Described) -> contextlib.AbstractContextManager[Target]:
    kind = plugins.load("targets", described.endpoint)
    try:
        inspect.signature(kind).bind(**described.settings)
    except TypeError as error:
        takes = ", ".join(inspect.signature(kind).parameters) or "none"
        raise SettingsError(f"The `settings` do not fit {described.endpoint}: {error}. It takes: {takes}.") from None
    return cast("contextlib.AbstractContextManager[Target]", kind(**described.settings))


@contextlib.contextmanager
def open_target(
    name: str | TargetSpec | None,
    api_key_env: str | None = None,
    proxy: str | None = None,
    headers: Mapping[str, str] | None = None,
    options: RequestOptions | None = None,
) -> Iterator[Target]:
    """The target of `spec_of`. If it has a `launch` section, its server runs for as long as the block."""
    with contextlib.ExitStack() as stack:
        spec = spec_of(name)
        described, api_key_env = spec.described, api_key_env or spec.described.key_env
        if described.endpoint in plugins.installed("targets"):
            target = stack.enter_context(_of_kind(described))
        elif described.settings:
            raise SettingsError("`settings` are for a kind of target that a plug-in adds. Leave them out.")
        elif spec.launch:
            target = Target(kind="launched", url=spec.launch.stand_in_url())
        else:
            what = f"The endpoint in {name}" if isinstance(name, str) and name != described.endpoint else "The target"
            target = Target(kind="url", url=parse_url(described.endpoint, what))
        target = dataclasses.replace(
            target,
            key=key_in(api_key_env) if api_key_env else target.key,
            key_env=api_key_env or target.key_env,
            proxy=parse_url(proxy, "--proxy", ("http",)) if proxy else None,
            headers={**target.headers, **(headers or {})},
            options=target.options.under(spec.options).under(options or RequestOptions()),
            default_model=described.model or target.default_model,
            hardware=described.hardware or target.hardware,
        )
        if spec.launch:
            from metax_bench.launch.server import launched

            target = stack.enter_context(launched(spec.launch, target, by_setting=not name))
        yield target
