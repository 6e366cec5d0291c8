"""The kinds of failure that a call's line may name, and what each means."""

# These end a call for reasons that say nothing of the work, so resuming makes the call again.
RUN_ENDING = frozenset({"auth", "trial_spent", "no_access", "no_package", "no_credit"})
MODEL_ENDING = frozenset({"not_entitled", "unknown_model"})
UNFINISHED = RUN_ENDING | MODEL_ENDING | {"cancelled", "lost"}
RETRYABLE = frozenset({"rate_limit", "server", "connect", "disconnected"})
# What a model's reply, or an item's prompt, can bring about. Any other failure is the service's.
_OF_THE_ITEM = frozenset({"filtered", "too_large"})
_PROMPT_REFUSED = (200, 400, 413, 422)

LOST = "Its process ended, or the disk was full, before the call could be logged."

# A logged error is its cause, and then this.
CURES = {
    "auth": "The key was refused. Check GITEE_AI_TOKEN, or the variable that --api-key-env names.",
    "not_entitled": "The token's package does not cover this model or its compute. Choose a model that runs on MetaX.",
    "trial_spent": "The trial token's calls for today are spent. Use a token that is bound to a paid MetaX package.",
    "no_access": "The token is bound to no package. Bind it to the MetaX package in the Gitee.AI console.",
    "no_package": "The package is empty, expired or not bought. Top it up or buy it in the Gitee.AI console.",
    "no_credit": "The account has no credit left. Top it up.",
    "unknown_model": "The service has no such model. Check its spelling and letter case.",
    "rate_limit": "The server is limiting the rate. Lower the load.",
    "redirect": "Redirects are never followed. Use the final address as the target.",
    "timeout": "Raise METAX_TIMEOUT_S, or ask for fewer tokens.",
    "connect": "Check the address, and that the server is running.",
    "tls": "If a private authority signed it, point SSL_CERT_FILE at that one's certificate.",
}

# Cause and cure together, since a logged error is in English.
IN_CHINESE = {
    "auth": "密钥被拒绝。请检查 GITEE_AI_TOKEN，或 --api-key-env 指定的变量。",
    "not_entitled": "令牌的资源包不包含该模型或其算力。请选择运行在沐曦算力上的模型。",
    "trial_spent": "体验令牌今日的调用次数已用完。请使用绑定了付费沐曦资源包的令牌。",
    "no_access": "令牌没有绑定任何资源包。请在 Gitee.AI 控制台把它绑定到沐曦资源包。",
    "no_package": "资源包已用完、已过期或尚未购买。请在 Gitee.AI 控制台充值或购买。",
    "no_credit": "账户余额不足，请充值。",
    "unknown_model": "服务中没有这个模型。请检查拼写和大小写。",
    "rate_limit": "服务器正在限流，请降低负载。",
    "server": "服务器出错。",
    "request": "服务器拒绝了请求。",
    "redirect": "从不跟随重定向。请把最终地址作为目标。",
    "timeout": "调用超时。请调高 METAX_TIMEOUT_S，或减少 token 数。",
    "connect": "无法连接。请检查地址，并确认服务器正在运行。",
    "disconnected": "连接在回复之前断开。",
    "tls": "TLS 失败。如使用私有证书机构，请用 SSL_CERT_FILE 指定其证书。",
    "empty": "回复为空。",
    "truncated": "回复不完整。",
    "malformed": "回复的格式有误。",
    "stream_error": "服务器在回复中报告了错误。",
    "filtered": "回复被内容过滤中止。",
    "too_large": "回复超过了大小上限。",
    "cancelled": "调用被取消。",
    "lost": "调用尚未记入日志，其进程就已退出，或磁盘已满。",
}


def is_the_services(kind: str | None, http_status: int | None) -> bool:
    """Whether a call failed in a way that says nothing of the model, so that it may never cost a score."""
    return http_status not in _PROMPT_REFUSED if kind == "request" else bool(kind) and kind not in _OF_THE_ITEM


def servers_words(kind: str, error: str) -> str:
    """The part of a logged error that the server wrote; empty if it wrote none."""
    cause = error.removesuffix(CURES.get(kind, "")).rstrip(". ")
    return cause if cause.startswith("HTTP ") else cause.partition("an error in its reply: ")[2]
