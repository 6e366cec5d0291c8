"""A suite's request, as a target's options and API have it sent."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from metax_bench.client.adapting import adapted
from metax_bench.client.dialects import DIALECTS
from metax_bench.client.options import INPUT_ONLY_APIS, RequestOptions, merge_patch
from metax_bench.client.request import Message, Request, encode, new_nonce, text_of
from metax_bench.errors import SettingsError
from metax_bench.evidence.record import JUDGE_PHASE

CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict")


def cap_of(body: Mapping[str, Any]) -> int | None:
    """The most tokens that a body allows, whichever of its caps the server heeds."""
    caps = [body[name] for name in CAP_FIELDS if type(body.get(name)) is int]
    return max(caps) if caps and min(caps) > 0 else None


def _with_system(messages: Sequence[Message], system: str) -> list[Message]:
    """Many chat templates allow one system message, so a prompt's own follows the target's in it."""
    first, *rest = messages
    if first.get("role") == "system":
        return [{**first, "content": f"{system}\n\n{text_of(first, 'chat')}"}, *rest]
    return [{"role": "system", "content": system}, *messages]


def _batch(request: Request, chat: dict[str, Any], options: RequestOptions) -> list[Message]:
    """Where the request has a nonce, each further input has its own in that place, so that no cache serves it."""
    text = "\n\n".join(text_of(message, str(options.api)) for message in chat["messages"])
    marks = (new_nonce() if request.nonce and index else "" for index in range(options.batch or 1))
    return [{"role": "user", "content": mark + text[len(mark) :]} for mark in marks]


def overrides(options: RequestOptions) -> dict[str, Any]:
    """The fields that are the same in every API that writes text."""
    fields = {"temperature": options.temperature, "ignore_eos": options.ignore_eos or None}
    return {name: value for name, value in fields.items() if value is not None}


def shaped(request: Request, options: RequestOptions, refused: Collection[str] = ()) -> Request:
    """The result is `raw`, and its messages and parameters tell a budget how large it is."""
    if request.raw is not None or not (options.of_body or refused):
        return request
    request.chat_body()  # refuses what is no request
    dialect, messages, parameters = DIALECTS[options.api or "chat"], request.messages, dict(request.parameters)
    if request.phase != JUDGE_PHASE:  # whose prompt and sampling are part of the rubric
        messages = _with_system(messages, options.system) if options.system else messages
        parameters |= overrides(options)
    if options.no_stream or not options.patch.get("stream", True):
        parameters["stream"] = False
    chat = dataclasses.replace(request, messages=messages, parameters=parameters).chat_body()
    if options.api in INPUT_ONLY_APIS:
        chat["messages"], messages = _batch(request, chat, options), list(messages) * (options.batch or 1)
    try:
        body = merge_patch(adapted(dialect.body(chat), refused), options.patch)
    except (KeyError, TypeError, AttributeError) as error:
        raise SettingsError(f"A prompt's messages or tools cannot be put for --api {options.api}: {error!r}.") from None
    described = {name: value for name, value in {**parameters, **options.patch}.items() if name not in CAP_FIELDS}
    described["max_tokens"] = 1 if options.api in INPUT_ONLY_APIS else cap_of(body)
    return dataclasses.replace(
        request, raw=encode(body), shaped=True, path=dialect.path, messages=messages, parameters=described
    )


def most_tokens_under(tokens: tuple[int, int], targets: Sequence[RequestOptions]) -> tuple[int, int] | None:
    """A suite's bound on a call's input and output, once its targets' options are applied. None if there is none."""
    bounds = []
    for options in targets or [RequestOptions()]:
        added = len(encode({"system": options.system, **options.patch})) if options.system or options.patch else 0
        cap = 1 if options.api in INPUT_ONLY_APIS else cap_of(merge_patch({"max_tokens": tokens[1]}, options.patch))
        if cap is None:
            return None
        bounds.append(((tokens[0] + added) * (options.batch or 1), cap))
    return max(read for read, _ in bounds), max(written for _, written in bounds)
