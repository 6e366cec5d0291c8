from .checks import capacity_doubts as capacity_doubts
from .evaluate import capacity_measurements as capacity_measurements, load_curve as load_curve
from .levels import measured_levels as measured_levels
from .plots import (
    plot_frontier as plot_frontier,
    plot_goodput as plot_goodput,
    plot_latency_against_load as plot_latency_against_load,
    plot_load_timeline as plot_load_timeline,
)
from .suite import Capacity as Capacity
