from .evaluate import load_curve as load_curve
from .levels import measured_levels as measured_levels
from .plots import (
    plot_frontier as plot_frontier,
    plot_goodput as plot_goodput,
    plot_latency_against_load as plot_latency_against_load,
    plot_load_timeline as plot_load_timeline,
)
from .shapes import limits_of as limits_of, place_of as place_of, shape_group as shape_group, shapes_of as shapes_of
from .slos import parse_slos as parse_slos
from .suite import Capacity as Capacity
