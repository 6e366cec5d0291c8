from .report import comparison_document as comparison_document
from .runs import compare as compare, load_sides as load_sides
from .verdicts import Comparison as Comparison
