"""What a server's refusal says of a call's length: whether the prompt is too long, or only the cap on its reply."""

import re

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|too (long|large|many tokens)|max(imum)?[ _](model|seq|input|prompt|allowed)"
    r"|(input|prompt) (length|tokens)|token limit|max_new_tokens|^HTTP 413|过长|太长|超长|长度|上下文",
    re.IGNORECASE,
)
_CAP = re.compile(r"max[_ ]?(completion|output|new)?[_ ]?tokens", re.IGNORECASE)
_CONTEXT = re.compile(
    r"(?:context (?:length|size|window)(?: is| of)?(?: only)?|`max_new_tokens` must be <=) \(?(\d{1,9})"
)
_PROMPT = re.compile(
    r"(\d{1,9}) (?:`?inputs?`? tokens|in (?:the|your) (?:messages|prompt)|tokens from the input|of text input)"
)


def too_long(error: str) -> bool:
    return bool(_TOO_LONG.search(error))


def prompt_fits(error: str, length: int = 0) -> bool | None:
    """Whether the prompt alone is within the context that a refusal names; None if it does not tell.

    `length` is the prompt's, if known. vLLM stops counting once it has enough tokens to refuse.
    """
    context, prompt = _CONTEXT.search(error), _PROMPT.search(error)
    tokens = max(length, int(prompt[1]) if prompt else 0)
    return tokens < int(context[1]) if context and tokens else None


def cap_refused(error: str, cap: int) -> bool:
    """Whether a lower cap on the reply would have had the call answered."""
    if cap == 1 or (fits := prompt_fits(error)) is False:
        return False
    beside_the_context = _CONTEXT.sub("", error)
    return bool(fits or _CAP.search(error) or re.search(rf"(?<!HTTP )(?<!\d){cap}(?!\d)", beside_the_context))
