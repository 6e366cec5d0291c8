from .contrasts import paired_scores as paired_scores
from .plots import plot_differences as plot_differences
from .report import comparison_document as comparison_document
from .runs import compare as compare, load_sides as load_sides
from .verdicts import Comparison as Comparison, difference_table as difference_table
