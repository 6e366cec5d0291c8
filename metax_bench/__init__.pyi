from .analysis.checks import doubts as doubts
from .analysis.evaluation import Evaluation as Evaluation, Evidence as Evidence
from .analysis.metrics import measured as measured, with_metrics as with_metrics
from .analysis.statistics import (
    distribution as distribution,
    proportion as proportion,
    proportion_interval as proportion_interval,
    quantile as quantile,
    quantile_interval as quantile_interval,
)
from .analysis.tables import read_log as read_log
from .analysis.thresholds import assert_thresholds as assert_thresholds
from .attribution.probes.options import ProbeOptions as ProbeOptions
from .client.chat import MetaXClient as MetaXClient
from .client.request import Request as Request
from .client.result import CallError as CallError, ChatResult as ChatResult
from .client.targets import Target as Target
from .compare.contrasts import paired_scores as paired_scores, quantile_contrast as quantile_contrast
from .compare.plots import plot_differences as plot_differences
from .compare.report import comparison_document as comparison_document
from .compare.runs import load_sides as load_sides
from .compare.verdicts import (
    comparison_of as comparison_of,
    difference_table as difference_table,
    differences as differences,
    differing_settings as differing_settings,
)
from .config.options import option as option
from .config.settings import project_root as project_root
from .errors import EvidenceError as EvidenceError, MetaXError as MetaXError, SettingsError as SettingsError
from .evidence.chain import chain_faults as chain_faults
from .evidence.folder import RunFolder as RunFolder
from .evidence.plan import Block as Block, Plan as Plan
from .evidence.record import Operation as Operation, Record as Record
from .evidence.seal import file_faults as file_faults, read_seal as read_seal, signature_faults as signature_faults
from .evidence.summary import CALL_METRICS as CALL_METRICS, Flag as Flag, Measurement as Measurement, Summary as Summary
from .language import Language as Language, language_of as language_of
from .load.budget import quote as quote
from .load.closed import closed_loop as closed_loop
from .load.job import Job as Job
from .notebook import as_list as as_list, auto_target as auto_target, check_parameters as check_parameters
from .report.canvas import canvas as canvas
from .report.files import opening_markdown as opening_markdown
from .report.layout import Layout as Layout
from .report.markdown import to_markdown as to_markdown
from .report.plots import plot_distribution as plot_distribution, plot_timeline as plot_timeline
from .report.summary import summarise as summarise, summary_table as summary_table
from .run.options import RunOptions as RunOptions
from .run.steps import (
    Run as Run,
    analyse as analyse,
    benchmark as benchmark,
    conclude as conclude,
    evaluate as evaluate,
    make_plan as make_plan,
    measure as measure,
    reopen as reopen,
    start as start,
    write_report as write_report,
)
from .suites.base import Suite as Suite, Work as Work
from .suites.capacity.checks import capacity_doubts as capacity_doubts
from .suites.capacity.evaluate import capacity_measurements as capacity_measurements, load_curve as load_curve
from .suites.capacity.levels import measured_levels as measured_levels
from .suites.capacity.plots import (
    plot_frontier as plot_frontier,
    plot_goodput as plot_goodput,
    plot_latency_against_load as plot_latency_against_load,
    plot_load_timeline as plot_load_timeline,
)
from .suites.capacity.suite import Capacity as Capacity
from .suites.clis.checks import race_doubts as race_doubts
from .suites.clis.evaluate import (
    case_items as case_items,
    per_trial as per_trial,
    repeated_accuracy as repeated_accuracy,
    serial_totals as serial_totals,
)
from .suites.clis.plots import plot_boundary as plot_boundary, plot_tokens as plot_tokens
from .suites.clis.result import result_json as result_json
from .suites.clis.suite import Clis as Clis
from .suites.clis.tables import request_table as request_table, trial_table as trial_table
from .suites.latency.suite import Latency as Latency
from .suites.operations import owed_operations as owed_operations
from .suites.quality.checks import quality_doubts as quality_doubts
from .suites.quality.cmmlu import Cmmlu as Cmmlu
from .suites.quality.custom import Custom as Custom
from .suites.quality.evaluate import (
    accuracy as accuracy,
    macro_accuracy as macro_accuracy,
    outcome_counts as outcome_counts,
    score_table as score_table,
    timings as timings,
)
from .suites.quality.grading import grade as grade
from .suites.quality.gsm8k import Gsm8k as Gsm8k
from .suites.quality.humaneval import HumanEval as HumanEval
from .suites.quality.metrics import Judged as Judged, Score as Score
from .suites.quality.mmlu import Mmlu as Mmlu
from .suites.quality.plots import (
    groups_height as groups_height,
    plot_cost as plot_cost,
    plot_groups as plot_groups,
    plot_outcomes as plot_outcomes,
)
from .suites.quality.suite import scored_suite as scored_suite
from .verify.accounting import plan_faults as plan_faults, reply_faults as reply_faults
from .verify.audit import (
    recomputed as recomputed,
    report_faults as report_faults,
    verification_document as verification_document,
)

__version__: str
