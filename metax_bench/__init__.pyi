import typing

from .analysis.checks import doubts as doubts
from .analysis.evaluation import Evaluation as Evaluation, Evidence as Evidence, evaluate as evaluate
from .analysis.metrics import measured as measured, with_metrics as with_metrics
from .analysis.scores import Judged as Judged, Score as Score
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
from .client.group import open_targets as open_targets
from .client.request import Request as Request
from .client.result import CallError as CallError, ChatResult as ChatResult
from .client.targets import Target as Target
from .compare.contrasts import paired_scores as paired_scores, quantile_contrast as quantile_contrast
from .compare.pairing import Row as Row
from .compare.plots import plot_differences as plot_differences
from .compare.report import comparison_document as comparison_document
from .compare.runs import load_sides as load_sides
from .compare.verdicts import (
    comparison_of as comparison_of,
    difference_table as difference_table,
    differences as differences,
    differing_settings as differing_settings,
)
from .config.options import as_list as as_list, option as option
from .config.settings import project_root as project_root
from .errors import EvidenceError as EvidenceError, MetaXError as MetaXError, SettingsError as SettingsError
from .evidence.chain import chain_faults as chain_faults
from .evidence.flags import Fault as Fault, Flag as Flag
from .evidence.folder import RunFolder as RunFolder
from .evidence.plan import Block as Block, Plan as Plan
from .evidence.record import Operation as Operation, Record as Record
from .evidence.seal import file_faults as file_faults, read_seal as read_seal, signature_faults as signature_faults
from .evidence.summary import CALL_METRICS as CALL_METRICS, Measurement as Measurement, Summary as Summary
from .language import Language as Language, language_of as language_of
from .load.budget import quote as quote
from .load.closed import closed_loop as closed_loop
from .load.job import Job as Job, owed_operations as owed_operations
from .notebook import auto_target as auto_target, check_parameters as check_parameters
from .report.canvas import canvas as canvas
from .report.files import opening_markdown as opening_markdown
from .report.layout import Layout as Layout
from .report.markdown import to_markdown as to_markdown
from .report.plots import plot_distribution as plot_distribution, plot_timeline as plot_timeline
from .report.summary import summarise as summarise, summary_table as summary_table
from .run.measuring import measure as measure
from .run.options import RunOptions as RunOptions
from .run.planning import make_plan as make_plan, start as start
from .run.reopen import reopen as reopen
from .run.reporting import Run as Run, analyse as analyse, conclude as conclude, write_report as write_report
from .run.steps import benchmark as benchmark
from .suites.base import Suite as Suite, Work as Work
from .verify.accounting import plan_faults as plan_faults, reply_faults as reply_faults
from .verify.numbers import summary_changes as summary_changes
from .verify.recompute import recompute as recompute
from .verify.report import verification_document as verification_document

__version__: str

def __getattr__(name: str) -> typing.Any: ...  # each suite adds the names in its own __init__.pyi
