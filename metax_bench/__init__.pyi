import typing

from .analysis.checks import doubts as doubts
from .analysis.chosen import mean as mean, quantiles as quantiles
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
from .client.options import RequestOptions as RequestOptions
from .client.request import Request as Request
from .client.result import CallError as CallError
from .client.targets import Target as Target
from .compare.contrasts import quantile_contrast as quantile_contrast
from .compare.pairing import Row as Row
from .config.options import as_list as as_list, option as option
from .config.settings import project_root as project_root
from .errors import EvidenceError as EvidenceError, MetaXError as MetaXError, SettingsError as SettingsError
from .evidence.flags import Fault as Fault, Flag as Flag
from .evidence.folder import RunFolder as RunFolder
from .evidence.plan import Block as Block, Plan as Plan
from .evidence.record import Record as Record
from .evidence.summary import Measurement as Measurement
from .harness.kept import kept as kept
from .harness.running import attempt as attempt, workspace as workspace
from .language import Language as Language
from .launch.errors import LaunchError as LaunchError
from .launch.permission import launching as launching
from .load.closed import closed_loop as closed_loop
from .load.job import owed_operations as owed_operations
from .notebook.figures import mark as mark
from .notebook.holding import hold as hold
from .notebook.kernel import set_up_notebook as set_up_notebook
from .notebook.parameters import check_parameters as check_parameters, locate as locate
from .notebook.publishing import publish as publish, publish_comparison as publish_comparison
from .notebook.studying import hold_study as hold_study
from .report.layout import Layout as Layout
from .report.plots import plot_distribution as plot_distribution, plot_timeline as plot_timeline
from .report.summary import summarise as summarise, summary_table as summary_table
from .run.measuring import measure as measure
from .run.options import RunOptions as RunOptions
from .run.planning import make_plan as make_plan, start as start
from .run.reopen import reopen as reopen
from .run.reporting import analyse as analyse, conclude as conclude, write_report as write_report
from .run.steps import benchmark as benchmark
from .suites.base import Suite as Suite, Work as Work

__version__: str

def __getattr__(name: str) -> typing.Any: ...  # `verify`, `compare`, and the classes in each suite's __init__.pyi
