from .assembling import assemble as assemble
from .file import StudyFile as StudyFile, read_study as read_study
from .options import StudyOptions as StudyOptions
from .plots import plot_accuracy as plot_accuracy, plot_frontier as plot_frontier, plot_matrix as plot_matrix
from .running import run_study as run_study
from .sweep_plot import plot_sweep as plot_sweep
