"""What a run on Gitee.AI establishes: the host, failover, the catalogue's vendors, and who was paid how much."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.cost import call_costs
from metax_bench.analysis.metrics import measured
from metax_bench.attribution.segments import CALLS_FILE, PROBES_FILE, Claim, TargetEvidence, unread
from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.platform import is_platform

CHARGE_TOLERANCE = 0.05
METAX_NAMES = ("metax", "沐曦")
RIVAL_NAMES = ("iluvatar", "天数", "enflame", "燧原", "biren", "壁仞", "ascend", "昇腾", "bailian", "百炼")


def gitee_findings(target: TargetEvidence) -> Iterator[Finding]:
    calls = measured(target.calls) if target.models else target.calls  # a judge's target has no measured call
    yield _host(calls)
    pinned, n = int((calls.attribution == "pinned").sum()), len(calls)
    yield Claim("failover", CALLS_FILE).established(Flag.of("failover_off", count=pinned, n=n), holds=0 < pinned == n)
    yield from (_catalogue(target, target.folder.plan.split(model)[0]) for model in target.models)
    yield from _payment(target)


def _host(calls: pd.DataFrame) -> Finding:
    claim, answered = Claim("host", CALLS_FILE), calls[calls.ok]
    if not all(map(is_platform, calls.endpoint.fillna("").unique())):
        return claim.contradicted(Flag("other_host"))
    if answered.empty or answered.tls_cert_sha256.isna().any():
        return claim.open(Flag("no_certificate"))
    digests = [f"{digest[:16]}…" for digest in sorted(answered.tls_cert_sha256.unique())[:3]]
    private, unrecorded = (answered.tls_authority == "private").any(), answered.tls_authority.isna().any()
    case = "private" if private else "unrecorded" if unrecorded else "public"
    return claim.established(Flag.of("certificate", case=case, digests=digests), holds=not private)


def _catalogue(target: TargetEvidence, model: str) -> Finding:
    results = [segment.catalogue for segment in target.segments.values()]
    claim = Claim("catalogue", PROBES_FILE if results else None, model)
    listings = [result.value for result in results if result and result.value is not None]
    if not listings:
        return claim.open(unread("catalogue", results))
    vendors = sorted({vendor.casefold() for listing in listings for vendor in listing.get(model, ())})
    if vendors == ["metax"]:
        return claim.established(Flag.of("vendors", case="metax"))
    if "metax" in vendors:
        return claim.open(Flag.of("vendors", case="several", vendors=vendors))
    if not vendors or "unnamed" in vendors:
        return claim.open(Flag.of("vendors", case="unnamed"))
    return claim.contradicted(Flag.of("vendors", case="others", model=model, vendors=vendors))


def _named(package: str, names: tuple[str, ...]) -> bool:
    return any(name in package.casefold() for name in names)


def _payment(target: TargetEvidence) -> Iterator[Finding]:
    file = PROBES_FILE if target.probed else None
    payer, charge = Claim("package", file), Claim("charge", file)
    read = [(each.calls, p.value) for each in target.probed if (p := each.segment.packages) and p.value is not None]
    if not read:
        reason = unread("balance", (each.segment.packages for each in target.probed))
        yield from (payer.open(reason), charge.open(reason))
        return
    calls, falls = pd.concat(calls for calls, _ in read), dict[str, float]()
    for package in (package for _, packages in read for package in packages):
        falls[package.name] = falls.get(package.name, 0) + package.fell
    gap = target.uncovered(len(calls))
    fell = Flag.of("balance_fell", packages=[Flag.of("package", name=n, fell=amount) for n, amount in falls.items()])
    if not falls:
        yield payer.open(Flag("no_balance_fell"), *gap)
    elif all(_named(name, METAX_NAMES) for name in falls):
        yield payer.established(fell, *gap, holds=not gap)
    elif all(_named(name, RIVAL_NAMES) and not _named(name, METAX_NAMES) for name in falls):
        yield payer.contradicted(Flag("rival_paid"), fell, *gap)
    else:
        yield payer.open(fell, *gap, Flag("package_untied"))

    total, (expected, source) = sum(falls.values()), _expected(target, calls[calls.ok])
    charged = Flag.of("charged", case=source, total=total, expected=expected)
    if expected is None:
        yield charge.open(charged, *gap)
    elif abs(total - expected) <= CHARGE_TOLERANCE * expected:
        yield charge.established(charged, *gap, holds=total > 0 and not gap)
    else:
        yield charge.open(charged, Flag("charge_differs"), *gap)


def _expected(target: TargetEvidence, calls: pd.DataFrame) -> tuple[float | None, str]:
    """What successful calls should cost in CNY: by the replies' own word, else by the plan's prices."""
    reported = pd.to_numeric(calls.reported_cost, errors="coerce")
    if len(reported) and reported.between(0, 1e12).all():
        return float(reported.sum()), "reported"
    total = 0.0
    for model, own in calls.groupby("model"):
        price = target.prices.get(str(model))
        if price is None or price.currency != "CNY" or (each := call_costs(own, price)).isna().any():
            return None, "unknown"
        total += float(each.sum())
    return total, "listed"
