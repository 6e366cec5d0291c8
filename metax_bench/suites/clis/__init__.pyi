from .plots import plot_boundary as plot_boundary, plot_tokens as plot_tokens
from .suite import Clis as Clis
from .tables import request_table as request_table, trial_table as trial_table
