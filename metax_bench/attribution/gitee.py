"""What a run on Gitee.AI establishes: the host, failover, the catalogue's vendors, and who was paid how much."""

from collections.abc import Iterator
from urllib.parse import urlsplit

import pandas as pd

from metax_bench.analysis.cost import call_costs
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.attribution.observations import read_segments
from metax_bench.attribution.segments import (
    CALLS_FILE,
    PROBES_FILE,
    Claim,
    ProbedSegment,
    failure,
    uncovered,
    watched,
)
from metax_bench.evidence.record import GITEE_HOST
from metax_bench.evidence.summary import Finding

CHARGE_TOLERANCE = 0.05
METAX_NAMES = ("metax", "沐曦")
RIVAL_NAMES = ("iluvatar", "天数", "enflame", "燧原", "biren", "壁仞", "ascend", "昇腾", "bailian", "百炼")


def gitee_findings(evidence: Evidence) -> Iterator[Finding]:
    yield from _pinning(evidence)
    yield from (_catalogue(evidence, model) for model in evidence.plan.models)
    yield from _payment(evidence, watched(evidence))


def _pinning(evidence: Evidence) -> Iterator[Finding]:
    say, calls = evidence.say, measured(evidence.calls)
    claim = Claim("host", say(f"{GITEE_HOST} answered", f"作答方是 {GITEE_HOST}"), CALLS_FILE)
    origins = {(url.scheme, url.hostname) for url in map(urlsplit, calls.endpoint.fillna("").unique())}
    certificates = calls.tls_cert_sha256[calls.ok]
    if origins - {("https", GITEE_HOST)}:
        yield claim.contradicted(
            say(f"Some calls did not go to https://{GITEE_HOST}.", f"有些调用没有发往 https://{GITEE_HOST}。")
        )
    elif len(certificates) and certificates.notna().all():
        digests = ", ".join(f"{digest[:16]}…" for digest in sorted(certificates.unique())[:3])
        yield claim.established(
            say(
                f"Every reply came over TLS, with a certificate for that name that the client trusts: SHA-256 {digests}",
                f"每次回复都经由 TLS，其证书属于该域名并受客户端信任：SHA-256 {digests}",
            )
        )
    else:
        yield claim.open(say("No reply, or one without a certificate.", "没有成功的回复，或有回复缺少证书。"))
    pinned, n = int((calls.attribution == "pinned").sum()), len(calls)
    yield Claim("failover", say("Failover was off", "故障转移已关闭"), CALLS_FILE).established(
        say(
            f"{pinned:,} of {n:,} calls sent X-Failover-Enabled: false. That stops a move to other compute after a "
            "fault; it does not choose the first.",
            f"{n:,} 次调用中有 {pinned:,} 次发送了 X-Failover-Enabled: false。它只阻止故障后切换算力，并不指定最初的算力。",
        ),
        holds=0 < pinned == n,
    )


def _catalogue(evidence: Evidence, model: str) -> Finding:
    say, results = evidence.say, [segment.catalogue for segment in read_segments(evidence.folder)]
    text = say(f"The catalogue puts {model} on MetaX only", f"平台目录显示 {model} 只在沐曦算力上")
    claim = Claim("catalogue", text, PROBES_FILE if results else None)
    listings = [result.value for result in results if result and result.value is not None]
    if not listings:
        return claim.open(failure(say("The catalogue", "平台目录"), results, say))
    vendors = sorted({vendor.casefold() for listing in listings for vendor in listing.get(model, ())})
    names = ", ".join(vendors)
    if vendors == ["metax"]:
        return claim.established(say("Its only vendor there is metax.", "其唯一的算力厂商是 metax。"))
    if "metax" in vendors:
        return claim.open(
            say(
                f"It has several vendors: {names}. Any of them may have answered, unless the token is bound to the "
                "MetaX package.",
                f"它有多个算力厂商：{names}。除非令牌只绑定沐曦资源包，否则任何一家都可能作答。",
            )
        )
    if not vendors or "unnamed" in vendors:
        return claim.open(say("The catalogue does not name its vendors.", "平台目录没有列明它的算力厂商。"))
    return claim.contradicted(
        say(
            f"Gitee.AI's catalogue does not put {model} on MetaX, but on: {names}. Do not publish its figures as "
            "MetaX's.",
            f"Gitee.AI 的目录显示 {model} 不在沐曦算力上，而在：{names}。请勿把它的结果作为沐曦的成绩发布。",
        )
    )


def _cny(amount: float) -> str:
    return f"{amount:.8f}".rstrip("0").rstrip(".") + " CNY"


def _named(package: str, names: tuple[str, ...]) -> bool:
    return any(name in package.casefold() for name in names)


def _payment(evidence: Evidence, segments: list[ProbedSegment]) -> Iterator[Finding]:
    say, file = evidence.say, PROBES_FILE if segments else None
    payer = Claim("package", say("A MetaX package paid", "费用由沐曦资源包支付"), file)
    charge = Claim("charge", say("The charge matches these calls", "扣费与这些调用相符"), file)
    read = [(w.calls, p.value) for w in segments if (p := w.segment.packages) and p.value is not None]
    if not read:
        reason = failure(say("The balance", "余额"), (each.segment.packages for each in segments), say)
        yield from (payer.open(reason), charge.open(reason))
        return
    calls, falls = pd.concat(calls for calls, _ in read), dict[str, float]()
    for package in (package for _, packages in read for package in packages):
        falls[package.name] = falls.get(package.name, 0) + package.fell
    gap = uncovered(len(calls), evidence)
    listed = ", ".join(f"{name} ({_cny(fell)})" for name, fell in falls.items())
    fell = say(f"The balance fell in: {listed}.", f"余额减少的资源包：{listed}。") + gap
    if not falls:
        reasons = say(
            "No balance fell: the model may be free, the token a trial one, or the charge late.",
            "没有资源包的余额减少：可能是免费模型、体验令牌，或扣费有延迟。",
        )
        yield payer.open(reasons + gap)
    elif all(_named(name, METAX_NAMES) for name in falls):
        yield payer.established(fell, holds=not gap)
    elif all(_named(name, RIVAL_NAMES) and not _named(name, METAX_NAMES) for name in falls):
        yield payer.contradicted(
            say("Another vendor's package paid, not MetaX's. ", "付费的是其他厂商的资源包。") + fell
        )
    else:
        yield payer.open(fell + say(" Only a MetaX package is tied to MetaX GPUs.", "只有沐曦资源包限定使用沐曦算力。"))

    total, (expected, basis) = sum(falls.values()), _expected(evidence, calls[calls.ok])
    if expected is None:
        unknown = say(
            f"The balance fell by {_cny(total)}; the expected cost is unknown.",
            f"余额减少了 {_cny(total)}；预期费用未知。",
        )
        yield charge.open(unknown + gap)
        return
    matches = abs(total - expected) <= CHARGE_TOLERANCE * expected
    detail = say(
        f"The balance fell by {_cny(total)}, against {_cny(expected)} {basis}.",
        f"余额减少了 {_cny(total)}，{basis}应为 {_cny(expected)}。",
    )
    why = say(
        " Another price, other use of the account or a late charge would explain that.",
        "可能是价格不同、账户另有消费，或扣费有延迟。",
    )
    yield charge.established(detail + (why if not matches else "") + gap, holds=matches and total > 0 and not gap)


def _expected(evidence: Evidence, calls: pd.DataFrame) -> tuple[float | None, str]:
    """What successful calls should cost in CNY: by the replies' own word, else by the plan's prices."""
    say, prices = evidence.say, evidence.plan.prices
    reported = pd.to_numeric(calls.reported_cost, errors="coerce")
    if len(reported) and reported.between(0, 1e12).all():
        return float(reported.sum()), say("that the replies reported", "按回复中报告的费用")
    total = 0.0
    for model, own in calls.groupby("model"):
        price = prices.get(str(model))
        if price is None or price.currency != "CNY" or (each := call_costs(own, price)).isna().any():
            return None, ""
        total += float(each.sum())
    return total, say("at the list price", "按标价")
