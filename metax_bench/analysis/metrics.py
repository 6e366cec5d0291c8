"""What follows from one call's times and counts. docs/metrics.md has the definitions in words."""

import pandas as pd

from metax_bench.evidence.counts import Counted
from metax_bench.evidence.record import AT

FEWEST_TO_JUDGE_BUFFERING = 8
# A silence after the last text can hide tokens, if it is this long against the text's own span and its gaps.
SILENT_SHARE, SILENT_GAPS, SILENT_MS = 0.1, 3, 20


def qualified_models(lines: pd.DataFrame) -> "pd.Series[str]":
    if "target" not in lines or lines.target.isna().all():
        return lines.model
    return lines.model.mask(lines.target.notna(), lines.model + AT + lines.target.fillna(""))


def _in_the_sample(calls: pd.DataFrame) -> "pd.Series[bool]":
    """The calls that drew less than any of their group that was read in batches.

    Others may have their gaps too, but for a reason: the load was lighter then, or the reply was short.
    """
    if "batched" not in calls or not calls.batched.any():
        return pd.Series(True, calls.index)
    lowest = calls.draw.where(calls.batched.eq(True)).groupby([calls.model, calls.group.fillna("")]).transform("min")
    return ~(calls.draw >= lowest)


def with_metrics(calls: pd.DataFrame) -> pd.DataFrame:
    """The calls, with `output_tokens`, `buffered`, `sampled`, `silent_end`, `tpot_ms` and the two speeds added.

    `model` becomes the qualified name, so that no statistic pools two targets; `asked_model` keeps the model's own.
    """
    if "model" in calls and "asked_model" not in calls:
        calls = calls.assign(asked_model=calls.model, model=qualified_models(calls))
    reasoning = calls.reasoning_tokens.fillna(0)
    output = Counted(calls.prompt_tokens, calls.completion_tokens, calls.total_tokens, reasoning, calls.chunks).output
    # Reasoning that was counted but not streamed happened before the first token.
    streamed = output - reasoning.where((calls.first_answer_ms == calls.ttft_ms) & (reasoning < output), 0)

    in_clumps = calls.chunks >= FEWEST_TO_JUDGE_BUFFERING * calls.bursts
    all_at_once = (calls.bursts == 1) & (streamed >= FEWEST_TO_JUDGE_BUFFERING)
    buffered = in_clumps | all_at_once
    sampled = _in_the_sample(calls)
    if not sampled.all():  # what a call that was read in batches cannot show is told by the sample of its group
        groups = [calls.model, calls.group.fillna("")]
        buffered |= calls.batched.eq(True) & (
            buffered.where(sampled).astype(float).groupby(groups).transform("mean") > 0.5
        )
        answers_later = (sampled & (calls.first_answer_ms > calls.ttft_ms)).groupby(groups).transform("any")
        calls = calls.assign(
            max_gap_ms=calls.max_gap_ms.where(sampled),
            first_answer_ms=calls.first_answer_ms.where(sampled | ~answers_later),
        )

    decoding_ms = calls.last_token_ms.fillna(calls.total_ms) - calls.ttft_ms
    silence_ms = calls.total_ms - calls.last_token_ms
    usual_ms = (decoding_ms * (SILENT_GAPS / (calls.chunks - 1)).clip(lower=SILENT_SHARE)).clip(lower=SILENT_MS)
    silent_end = (
        (streamed > calls.chunks + 1) & (streamed > (1 + SILENT_SHARE) * calls.chunks) & (silence_ms > usual_ms)
    )
    timed = (streamed > 1) & (decoding_ms > 0) & ~buffered & ~silent_end & (calls.bursts != 1)
    tpot_ms = (decoding_ms / (streamed - 1)).where(timed)
    return calls.assign(
        output_tokens=output,
        buffered=buffered,
        sampled=sampled,
        silent_end=silent_end,
        tpot_ms=tpot_ms,
        decode_tokens_per_s=1e3 / tpot_ms,
        e2e_tokens_per_s=1e3 * output / calls.total_ms.where(calls.total_ms > 0),
    )


def measured(calls: pd.DataFrame) -> pd.DataFrame:
    """The calls that count, in the order of sending: not the warm-up, and not those that the user cancelled."""
    counted = (calls.phase == "measure") & (calls.error_kind != "cancelled")
    only_a_warm_up = counted.is_monotonic_increasing  # then a slice will do, which copies nothing
    kept = calls.iloc[int((~counted).sum()) :] if only_a_warm_up else calls[counted]
    in_order = "timestamp" not in kept or kept.timestamp.is_monotonic_increasing
    return kept if in_order else kept.sort_values("timestamp", kind="stable")
