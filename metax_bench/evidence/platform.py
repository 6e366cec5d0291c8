"""Gitee.AI, also called Moark: the only service whose calls can be pinned."""

from urllib.parse import urlsplit

GITEE_HOST = "ai.gitee.com"
PLATFORM_HOSTS = (GITEE_HOST, "moark.com", "api.moark.com", "api.moark.ai")
PLATFORM_MESSAGES_PATH = "/anthropic/v1"  # the base of its Messages API, beside the /v1 of the others


def is_platform(url: str | None) -> bool:
    try:
        return (parts := urlsplit(url or "")).scheme == "https" and parts.hostname in PLATFORM_HOSTS
    except ValueError:
        return False


def lies_under(endpoint: str, base_url: str | None) -> bool:
    """Whether a call's URL is one of a target's."""
    if endpoint.startswith(f"{base_url}/"):
        return True
    host = urlsplit(base_url).netloc if base_url and is_platform(base_url) else None
    return bool(host) and endpoint.startswith(f"https://{host}{PLATFORM_MESSAGES_PATH}/")
