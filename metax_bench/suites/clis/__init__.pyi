from .checks import race_doubts as race_doubts
from .evaluate import (
    case_items as case_items,
    per_trial as per_trial,
    repeated_accuracy as repeated_accuracy,
    serial_totals as serial_totals,
)
from .plots import plot_boundary as plot_boundary, plot_tokens as plot_tokens
from .result import result_json as result_json
from .suite import Clis as Clis
from .tables import request_table as request_table, trial_table as trial_table
