from .cmmlu import Cmmlu as Cmmlu
from .custom import Custom as Custom
from .gsm8k import Gsm8k as Gsm8k
from .humaneval import HumanEval as HumanEval
from .mmlu import Mmlu as Mmlu
from .plots import plot_cost as plot_cost, plot_groups as plot_groups, plot_outcomes as plot_outcomes
from .suite import Item as Item, Items as Items, Scored as Scored, scored_suite as scored_suite
