"""Schedules, windows, limits and the search, on loads whose true answers are known."""

import heapq
import json
import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from metax_bench import Block, Capacity, Evidence, Record, SettingsError, evaluate
from metax_bench.compare import compare
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.log import DailyLog, RunWriter
from metax_bench.evidence.plan import Endpoint, Plan, Provenance
from metax_bench.language import Language
from metax_bench.load.schedule import arrivals, ramp_arrivals
from metax_bench.report.sentences import Sentences
from metax_bench.suites.capacity.attempts import Clock, LevelAttempt, save_attempts
from metax_bench.suites.capacity.evaluate import knee
from metax_bench.suites.capacity.search import highest_met, ladder, next_load
from metax_bench.suites.capacity.slos import parse_slos
from metax_bench.suites.capacity.windows import Window

EPOCH = 1_800_000_000


def call(sent, chunks, **fields):
    """A successful call whose tokens arrived at these instants, one to a chunk."""
    after = [(at - sent) * 1e3 for at in chunks]
    return {
        "timestamp": timestamp(EPOCH + sent),
        "ok": True,
        "ttft_ms": after[0],
        "last_token_ms": after[-1],
        "total_ms": after[-1] + 0.01,
        "chunks": len(chunks),
        "chunk_gaps_us": [round((b - a) * 1e6) for a, b in pairwise(chunks)],
        "prompt_tokens": 256,
        "completion_tokens": len(chunks),
        "queue_ms": 0,
        "wait_ms": 0,
    } | fields


@pytest.fixture
def written(tmp_path):
    """Writes one level's calls into a folder."""

    def write(group, calls, clocks=(), **settings):
        plan = Plan(
            run_id="run",
            created="",
            provenance=Provenance(suite="capacity", suite_version="1", evaluator="capacity"),
            target=Endpoint(kind="sim", url=None, attribution="simulated"),
            models=["m"],
            settings=Capacity(max_tokens=1, **settings).settings(),
            work=[Block(model="m", count=len(calls), group=group)],
        )
        folder = RunFolder.create(plan)
        writer = RunWriter(folder, DailyLog(tmp_path))
        for index, fields in enumerate(calls):
            writer.write(Record(id=str(index), model="m", endpoint="", item=str(index), group=group, **fields))
        save_attempts(folder, [LevelAttempt(model="m", group=group, attempt=1, finished=True, clocks=list(clocks))])
        return folder

    return write


@pytest.fixture
def judged(written):
    """Evaluates one level's calls. It gives the measurements by name, and the flags by code."""

    def judge(*level, **settings):
        folder = written(*level, **settings)
        found, plan = evaluate(Evidence.load(folder)), folder.plan
        values = {m.name.removeprefix("capacity."): m.value for m in found.measurements}
        return values, {flag.code: Sentences.of(plan, Language.EN).flag(flag).message for flag in found.flags}

    return judge


def in_waves(users, count, wait, pace, tokens):
    """A server with room for everyone, so users who start together stay together."""
    period = wait + pace * (tokens - 1) + 1e-4
    starts = (index // users * period + index % users * 1e-6 for index in range(count))
    return [call(at, [at + wait + pace * token for token in range(tokens)]) for at in starts]


@pytest.mark.parametrize(("users", "count"), [(1, 2), (4, 16), (16, 60), (16, 33), (7, 100)])
@pytest.mark.parametrize(("wait", "tokens"), [(0.1, 91), (1.0, 1), (0.95, 6)])
def test_throughput_is_exact_however_the_last_wave_falls(judged, users, count, wait, tokens):
    values, flags = judged(f"concurrency={users}", in_waves(users, count, wait, 0.01, tokens))
    assert values["output_tokens_per_s"] == pytest.approx(users * tokens, rel=0.002)
    assert values["calls_per_s"] == pytest.approx(users, rel=0.002)
    assert values["input_tokens_per_s"] == pytest.approx(users * 256, rel=0.002)
    assert values["achieved_load"] == pytest.approx(users, rel=0.002)
    assert not {"short_level", "client_limit"} & set(flags)


def test_a_server_that_takes_one_call_at_a_time_is_not_credited_with_its_queue(judged):
    calls = [call(max(0, index - 15), [index + 0.1 * token for token in range(1, 11)]) for index in range(64)]
    values, _ = judged("concurrency=16", calls)
    assert values["output_tokens_per_s"] == pytest.approx(10, rel=0.002)
    assert values["calls_per_s"] == pytest.approx(1, rel=0.002)


def test_replies_that_speed_up_as_the_level_drains_do_not_raise_its_throughput(judged):
    """The server writes 1,000 tokens a second, to each open stream in turn."""
    lengths = np.random.default_rng(0).integers(20, 400, 24).tolist()
    streams, calls, clock = [(0, index, 0.0, []) for index in range(8)], [], 0.0
    while streams:
        _, index, sent, chunks = heapq.heappop(streams)
        chunks.append(clock := clock + 0.001)
        if len(chunks) < lengths[index]:
            heapq.heappush(streams, (clock, index, sent, chunks))
            continue
        calls.append(call(sent, chunks))
        if len(calls) + 7 < len(lengths):
            heapq.heappush(streams, (clock, len(calls) + 7, clock, []))
    assert judged("concurrency=8", calls)[0]["output_tokens_per_s"] == pytest.approx(1000, rel=0.003)


def test_an_open_loop_is_not_charged_for_filling_and_draining(judged):
    calls = [call(index / 10, [index / 10 + 0.25 + token / 10 for token in range(30)]) for index in range(100)]
    values, flags = judged("rate=10", calls, rate=10)
    assert values["output_tokens_per_s"] == pytest.approx(300, rel=0.002)  # tokens over the whole run would give 230
    assert values["achieved_load"] == pytest.approx(10)
    assert not flags


def test_a_rate_at_which_calls_pile_up_is_missed_even_within_the_limits(judged):
    calls = [call(index / 20, [(index + 1) / 10]) for index in range(200)]
    values, flags = judged("rate=20", calls, rate=20, limits="total_ms.p95=60000")
    assert values["calls_per_s"] == pytest.approx(10, rel=0.01)
    assert (values["within.total_ms.p95"], values["limits_met"], values["max_load"]) == (1, 0, None)
    assert "backlog" in flags


def in_rounds(users, waits, paces, tokens=16):
    """Users who stay together, in rounds that each have their own speed."""
    calls, at = [], 0.0
    for wait, pace in zip(waits, paces, strict=True):
        calls += [call(at + user * 1e-6, at + wait + pace * np.arange(tokens)) for user in range(users)]
        at += wait + pace * (tokens - 1) + 1e-4
    return json.loads(json.dumps(calls))


@pytest.mark.parametrize(("slower", "verdict"), [(3.03, "lower"), (1.25, "lower"), (1, "no detectable difference")])
def test_waves_hide_no_gap_in_throughput(written, slower, verdict):
    """At the default size. Most of each round is a wait in which the server writes nothing."""
    noise = np.exp(np.random.default_rng(0).normal(0, 0.01, (2, 4)))
    folders = [
        written("concurrency=16", in_rounds(16, 0.09 * each, 0.002 * each)) for each in (noise[0], slower * noise[1])
    ]
    found = next(each for each in compare(folders).differences if each.name == "capacity.output_tokens_per_s")
    assert found.values[0] == pytest.approx(2137, rel=0.02) and found.verdict == verdict


def test_a_growing_queue_hides_no_gap_in_throughput(written):
    def overloaded(each):
        calls = [call(index / 10, [each * (index + token / 8) for token in range(1, 9)]) for index in range(100)]
        return written("rate=10", calls, rate=10)

    found = compare([overloaded(0.2), overloaded(0.25)]).differences[0]
    assert (found.name, found.verdict) == ("capacity.output_tokens_per_s", "lower")
    assert found.change == pytest.approx(-0.2, abs=0.01)


def test_a_level_that_drifts_says_from_what_to_what(judged):
    flags = judged("concurrency=1", in_rounds(1, np.linspace(0.1, 0.9, 60), [0.01] * 60))[1]
    assert "first token went from 134 ms at the start to 866 ms at the end" in flags["drift"]


def test_each_turn_has_its_first_token_and_cached_share(judged):
    calls = in_rounds(1, [0.3, 0.1, 0.2] * 4, [0.01] * 12)
    for index, fields in enumerate(calls):
        fields["cache_read_tokens"] = index % 3 * 64
    values, flags = judged("concurrency=1", calls, turns=3)
    assert [values[f"turn_{turn}.ttft_ms.p50"] for turn in (1, 2, 3)] == pytest.approx([300, 100, 200])
    assert [values[f"turn_{turn}.cached_share"] for turn in (1, 2, 3)] == [0, 0.25, 0.5]
    assert "drift" not in flags


def test_a_lost_call_is_a_failure_without_times(judged):
    calls = in_waves(2, 40, 0.1, 0.01, 91)
    calls[20] = {"timestamp": calls[20]["timestamp"], "ok": False, "error_kind": "lost", "error": "Lost"}
    values, flags = judged("concurrency=2", calls)
    assert (values["success_rate"], values["ttft_ms.max"]) == pytest.approx((39 / 40, 100)) and "failures" in flags


def test_a_single_wave_is_called_rough(judged):
    assert "short_level" in judged("concurrency=8", in_waves(8, 8, 0.1, 0.01, 5))[1]


@pytest.mark.parametrize(("slow", "flagged"), [(range(8), True), (range(8, 16), False)])
def test_a_miss_that_only_the_simultaneous_start_caused_is_named(judged, slow, flagged):
    calls = in_waves(8, 64, 0.1, 0.01, 91)
    for index in slow:
        calls[index]["ttft_ms"] = 400
    values, flags = judged("concurrency=8", calls, limits="ttft_ms.p95=200")
    assert (values["limits_met"], "first_wave" in flags) == (0, flagged)


def test_a_workers_clock_offset_is_taken_out(judged):
    calls = in_waves(2, 40, 0.1, 0.01, 91)
    for index, fields in enumerate(calls):
        sent = pd.Timestamp(fields["timestamp"]).timestamp()
        fields |= {"worker": index % 2, "timestamp": timestamp(sent + 3600 * (index % 2))}
    values, flags = judged("concurrency=2", calls, [Clock(0, 0, 1), Clock(1, 3_600_000, 80)])
    assert values["output_tokens_per_s"] == pytest.approx(182, rel=0.002)
    assert "80 ms" in flags["loose_clocks"]


@pytest.mark.parametrize(("failed", "met"), [(0, 1), (5, 1), (6, 0), (10, 0)])
def test_failures_count_against_a_limit(judged, failed, met):
    calls = in_waves(1, 100, 0.1, 0.01, 1)
    for fields in calls[50 : 50 + failed]:
        fields |= {"ok": False, "error_kind": "timeout"}
    values, flags = judged("concurrency=1", calls, limits="ttft_ms.p95=2000")
    assert (values["limits_met"], values["success_rate"]) == (met, 1 - failed / 100)
    assert values["ttft_ms.p95"] == pytest.approx(100)
    assert ("close_call" in flags) == (failed in (5, 6, 10))


def test_time_spent_connecting_counts_and_goodput_leaves_out_late_calls(judged):
    calls = [call(index, [index + 0.1], wait_ms=500 * (index % 4 == 2)) for index in range(41)]
    values, _ = judged("rate=1", calls, rate=1, limits="ttft_ms.p95=200")
    assert (values["ttft_ms.max"], values["scheduled_ttft_ms.max"]) == pytest.approx((100, 600))
    assert (values["calls_per_s"], values["good_calls_per_s"]) == pytest.approx((1, 0.75), rel=0.001)


def test_a_stall_between_chunks_can_be_limited_and_a_one_token_reply_has_none(judged):
    calls = [call(0, [0.1, 0.2, 0.9]), call(1, [1.1, 1.2, 1.3]), call(2, [2.1]), call(3, [3.1, 3.2])]
    values, _ = judged("concurrency=1", calls, limits=["max_gap_ms.p95=500", "tpot_ms.p50=150"])
    assert (values["max_gap_ms.max"], values["within.max_gap_ms.p95"], values["within.tpot_ms.p50"]) == (
        700,
        0.75,
        0.75,
    )


def test_without_token_counts_there_is_no_token_throughput_and_no_pace_to_pass(judged):
    calls = [fields | {"completion_tokens": None} for fields in in_waves(1, 9, 0.1, 0.01, 91)]
    values, flags = judged("concurrency=1", calls, limits="tpot_ms.p95=50")
    assert (values["output_tokens_per_s"], values["limits_met"]) == (None, 0)
    assert values["calls_per_s"] == pytest.approx(1, rel=0.002)
    assert "missing_usage" in flags


@pytest.mark.parametrize(("n", "limit", "needed"), [(5, "p95", 59), (59, "p95", None), (298, "p99", 299)])
def test_too_few_calls_for_a_quantile_are_named(judged, n, limit, needed):
    flags = judged("concurrency=1", in_waves(1, n, 0.1, 0.01, 1), limits=f"ttft_ms.{limit}=2000")[1]
    assert ("few_samples" in flags) == bool(needed)
    assert not needed or (f"n = {n}" in flags["few_samples"] and f"needs {needed}" in flags["few_samples"])


@given(st.floats(0, 10), st.floats(0, 5), st.lists(st.floats(0.01, 5), min_size=1, max_size=6))
def test_adjoining_windows_share_out_all_of_a_span(begin, length, widths):
    edges = [-1, *np.cumsum(widths), 100]
    assert sum(Window(*pair).shares([begin], [begin + length])[0] for pair in pairwise(edges)) == pytest.approx(1)


@given(st.integers(1, 300), st.floats(0.01, 1e4), st.sampled_from(["poisson", "constant"]), st.text(max_size=3))
def test_a_schedule_is_ordered_repeatable_and_offers_its_rate(count, rate, kind, seed):
    times = list(arrivals(count, rate, kind, seed))
    assert times == sorted(times) == list(arrivals(count, rate, kind, seed))
    assert (len(times), times[0], times[-1]) == (count, 0, (count - 1) / rate)


def test_poisson_gaps_are_exponential_and_a_ramp_climbs_evenly():
    assert stats.kstest(np.diff(list(arrivals(5000, 50, "poisson", "0"))), "expon", (0, 1 / 50)).pvalue > 0.01
    each_second, _ = np.histogram(list(ramp_arrivals(100, 5, "constant", "0")), range(6))
    assert each_second == pytest.approx([10, 30, 50, 70, 90], abs=1)


@given(st.integers(1, 50), st.integers(1, 5000), st.floats(0, 6000), st.booleans())
def test_the_search_finds_the_highest_rung_in_few_steps(low, span, capacity, whole):
    rungs, verdicts = ladder(low, low + span, whole), {}
    while load := next_load(rungs, verdicts):
        assert load in rungs and load not in verdicts
        assert load <= 2.01 * max(verdicts, default=load), "no leap that could knock a server over"
        verdicts[load] = load <= capacity
    assert highest_met(verdicts) == max((rung for rung in rungs if rung <= capacity), default=None)
    assert len(verdicts) <= math.log2((low + span) / low) + 6
    assert all(b - a <= max(whole, 0.127 * a) for a, b in pairwise(rungs))


def test_a_pass_above_a_miss_is_not_the_capacity():
    assert highest_met({1: True, 2: False, 4: True}) == 1


def test_the_knee_is_where_throughput_stops_paying_for_latency():
    curve = pd.DataFrame({"calls_per_s": [1, 2, 4, 4, 4], "scheduled_total_ms.mean": [1, 1, 1, 2, 4]}, [1, 2, 4, 8, 16])
    assert (knee(curve), knee(curve.iloc[:3])) == (4, None)


@given(st.text() | st.from_regex(r"(ttft_ms\.p|success_rate)[\d.]{0,5}<?=[\d.e-]{1,6}", fullmatch=True))
def test_a_limit_is_understood_or_explained(text):
    try:
        (limit,) = parse_slos([text])
    except SettingsError as error:
        assert "ttft_ms.p95=2000" in str(error)
    else:
        assert 0 < limit.share <= 1 and 0 <= limit.most_ms < math.inf
