from .comparison import Comparison as Comparison, compare as compare
from .grid import write_grid as write_grid
from .page import write_report as write_report
from .paper import write_paper as write_paper
from .sheets import show as show
from .statistics import info as info
