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
from .analysis.summary import summarise as summarise, summary_table as summary_table
from .analysis.tables import read_log as read_log
from .client.chat import MetaXClient as MetaXClient
from .client.request import Request as Request
from .client.result import CallError as CallError, ChatResult as ChatResult
from .errors import EvidenceError as EvidenceError, MetaXError as MetaXError, SettingsError as SettingsError
from .evidence.folder import RunFolder as RunFolder
from .evidence.plan import Block as Block, Plan as Plan
from .evidence.record import Record as Record
from .evidence.summary import CALL_METRICS as CALL_METRICS, Flag as Flag, Measurement as Measurement, Summary as Summary
from .language import Language as Language, language_of as language_of
from .load.budget import quote as quote
from .notebook import as_list as as_list, auto_target as auto_target, check_parameters as check_parameters
from .options import option as option
from .report.canvas import canvas as canvas
from .report.files import opening_markdown as opening_markdown
from .report.plots import plot_distribution as plot_distribution, plot_timeline as plot_timeline
from .run import (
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
from .run_options import RunOptions as RunOptions
from .settings import project_root as project_root
from .suites.base import Suite as Suite, Work as Work
from .suites.latency import Latency as Latency

__version__: str
