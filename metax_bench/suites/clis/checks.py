"""The reasons not to trust a race, and what could not be made equal in it."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.checks import client_lag, doubts, other_model
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Flag
from metax_bench.language import Language
from metax_bench.suites.clis.result import zero_cache_read
from metax_bench.suites.clis.tables import COUNTS
from metax_bench.suites.clis.trial import API, PACKAGES, lane_name


def _of_provider(who: str, trials: pd.DataFrame, requests: pd.DataFrame, say: Language) -> Iterator[Flag]:
    n = len(trials)
    if count := int((~trials.ok).sum()):
        error = trials.error.value_counts(sort=False).idxmax()
        yield Flag(
            "failures",
            say(
                f"{who}: {count} of {n} trials gave no answer. They count against its accuracy, and are in none of "
                f"its times. The commonest error: {error}",
                f"{who}：{n} 次试验中有 {count} 次没有作答，计入准确率的分母，但不计入耗时。最常见的错误：{error}",
            ),
        )
    misses = {
        "unparsed": say("no single label", "未给出唯一的标签"),
        "truncated": say("cut off by the length cap", "被长度上限截断"),
        "limit": say("ended by the limit on time or requests", "因时间或请求数上限而中止"),
    }
    counts = trials.status.value_counts()
    if listed := "; ".join(f"{words} ({counts[status]})" for status, words in misses.items() if status in counts):
        yield Flag(
            "not_scored",
            say(
                f"{who}: not all of its {n} trials could be scored: {listed}. These do not pass, but are not counted "
                "as wrong answers. See items.jsonl.",
                f"{who}：{n} 次试验并非都能评分：{listed}。它们不算通过，但也不计为答错。详见 items.jsonl。",
            ),
        )
    if count := int((trials.requests > 1).sum()):
        yield Flag(
            "extra_requests",
            say(
                f"{who}: {count} of {n} trials made several requests, up to {trials.requests.max():.0f}. Its time, "
                "tokens and cost include those retries and continuations, which the direct API is not given.",
                f"{who}：{n} 次试验中有 {count} 次发出了多个请求，最多 {trials.requests.max():.0f} 个。"
                "其耗时、token 和费用包含这些重试与续写，而直连 API 没有这样的机会。",
            ),
        )
    if refused := sorted({reason for reasons in trials.refused for reason in reasons}):
        listed = "; ".join(refused[:3])
        yield Flag("refused", say(f"{who}: the recorder refused {listed}.", f"{who}：记录器拒绝转发 {listed}。"))
    if count := int((~requests.intact).sum()):
        yield Flag(
            "prompt_changed",
            say(
                f"{who}: {count} of {len(requests)} requests did not hold the task's prompt unchanged.",
                f"{who}：{len(requests)} 个请求中有 {count} 个未原样包含任务的提示词。",
            ),
        )
    if count := int(trials.uncounted.sum()):
        yield Flag(
            "missing_usage",
            say(
                f"{who}: {count} of {n} trials have a reply without token counts. Tokens cover only the others, and "
                "a cost that goes by tokens is unknown.",
                f"{who}：{n} 次试验中有 {count} 次的回复没有 token 数。token 只统计其余试验，按 token 计的费用未知。",
            ),
        )
    own, seen = (trials[[f"{prefix}{name}" for name in COUNTS]].to_numpy(float) for prefix in ("own_", ""))
    if count := int((abs(own - seen) > 0).any(axis=1).sum()):
        yield Flag(
            "self_report_differs",
            say(
                f"{who}: in {count} of {n} trials its own token counts differ from the server's, which are used here.",
                f"{who}：{n} 次试验中有 {count} 次，其自报的 token 数与服务器的不同。本报告采用服务器的数字。",
            ),
        )


def _unequal(requests: pd.DataFrame, say: Language) -> Iterator[Flag]:
    names = {
        "effort": say("reasoning effort", "推理强度"),
        "temperature": say("temperature", "温度"),
        "max_tokens": say("length cap", "长度上限"),
        "tools": say("tools", "工具数"),
    }
    differences, unset = [], say("unset", "未设置")
    for column, name in names.items():
        sent = {
            str(provider): "/".join(sorted(unset if pd.isna(v) else str(v).removesuffix(".0") for v in values.unique()))
            for provider, values in requests.groupby("provider", sort=False)[column]
        }
        if len(set(sent.values()) | ({"0"} if column == "tools" else set())) > 1:  # a direct call has no tools
            differences.append(f"{name} ({', '.join(f'{provider} {value}' for provider, value in sent.items())})")
    if listed := "; ".join(differences):
        yield Flag(
            "unequal_requests",
            say(
                f"The requests, as recorded, were not alike in: {listed}.",
                f"据记录，各方的请求在这些方面不同：{listed}。",
            ),
        )


def _of_cache(trials: pd.DataFrame, plan: Plan, say: Language) -> Iterator[Flag]:
    reads = trials.groupby("provider", sort=False).cache_read.sum(min_count=1)
    unreported = say("unreported", "未报告")
    listed = ", ".join(f"{name} {unreported if pd.isna(read) else f'{read:,.0f}'}" for name, read in reads.items())
    if (reads > 0).any():
        yield Flag(
            "cache_read",
            say(
                f"Observed cache read, in tokens over the run: {listed}. The server's cache is not under our control, "
                "and a nonce does not cover what a CLI puts in front of it.",
                f"整次运行观测到的缓存读取（token）：{listed}。服务器的缓存不受我们控制，随机数也管不到 CLI 加在它前面的内容。",
            ),
        )
    if plan.settings["require_zero_cache_read"] and len(trials):
        english, chinese = {
            "held": ("held: observed cache read 0 in every trial", "成立：每次试验观测到的缓存读取均为 0"),
            "not held": ("did not hold", "不成立"),
            "unreported": ("could not be judged, as cache reads went unreported", "无法判断，因为缓存读取未被报告"),
        }[zero_cache_read(trials)]
        yield Flag(
            "zero_cache_read",
            say(
                f"The zero-cache-read diagnostic {english}. That is an observation of the server, and fails nothing.",
                f"“缓存读取为零”诊断{chinese}。这只是对服务器的观测，不影响运行的成败。",
            ),
        )


def _of_machine(trials: pd.DataFrame, say: Language) -> Iterator[Flag]:
    if (load := trials.load[trials.provider != API].astype(float).median()) > 1:
        yield Flag(
            "busy_machine",
            say(
                f"This machine was busy, with a load of {load:.1f} for each core. That slows a CLI's start-up and "
                "hardly touches the direct API. Run again on a quiet machine.",
                f"本机繁忙，每个核心的负载为 {load:.1f}。这会拖慢 CLI 的启动，却几乎不影响直连 API。请在空闲的机器上重测。",
            ),
        )


def _of_design(plan: Plan, say: Language) -> Iterator[Flag]:
    settings = plan.settings
    if settings["sign_in"]:
        yield Flag(
            "self_reported",
            say(
                "The CLIs ran under a vendor sign-in, not against the target, and no request of theirs was seen. Their "
                "usage is self-reported: a 0 may mean unreported, and retries are hidden.",
                "各 CLI 以厂商账号登录运行，未经过目标端点，其请求均未被记录。用量为其自报：0 可能表示未报告，重试也不可见。",
            ),
        )
    if settings["runs"] == 1:
        yield Flag(
            "single_run",
            say(
                "The task ran once. One run shows no winner and no cause: use --runs 3 or more.",
                "任务只运行了一遍。单次运行说明不了胜负，也说明不了原因：请使用 --runs 3 或更多。",
            ),
        )
    if settings["providers"] == [API]:
        commands = "; ".join(package.install for package in PACKAGES.values())
        yield Flag(
            "no_cli",
            say(
                f"Only the direct API ran. To race it, install a CLI and name it with --provider: {commands}.",
                f"只运行了直连 API。如需对比，请安装 CLI 并用 --provider 指定：{commands}。",
            ),
        )


def race_doubts(trials: pd.DataFrame, requests: pd.DataFrame, plan: Plan, say: Language) -> list[Flag]:
    flags = [*_of_design(plan, say), *_of_machine(trials, say)]
    for (model, provider), own in trials.groupby(["model", "provider"], sort=False):
        sent = requests[(requests.model == model) & (requests.provider == provider)]
        flags += _of_provider(lane_name(plan, model, provider), own, sent, say)
    return [
        *flags,
        *_unequal(requests, say),
        *_of_cache(trials, plan, say),
        *doubts(requests, say, (other_model, client_lag)),
    ]
