from .answers import sides as sides
from .distance import gap as gap, kl_divergence as kl_divergence, mean_kl as mean_kl
from .plots import plot_groups as plot_groups, plot_ladder as plot_ladder
from .suite import Fidelity as Fidelity
from .verdict import judge as judge
