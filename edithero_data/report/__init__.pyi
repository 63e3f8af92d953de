from .comparison import Comparison as Comparison, compare as compare
from .grid import write_grid as write_grid
from .overview import info as info
from .page import write_report as write_report
from .paper import write_paper as write_paper
from .sheets import show as show
