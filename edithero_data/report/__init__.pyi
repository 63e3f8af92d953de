from .comparison import Comparison as Comparison, compare as compare
from .figures.grid import write_grid as write_grid
from .figures.qualitative import write_figure as write_figure
from .figures.sheets import show as show
from .overview import info as info
from .packs.verifying import PackCheck as PackCheck, verify_pack as verify_pack
from .packs.writing import pack as pack
from .page import write_report as write_report
from .paper import results_table as results_table, write_paper as write_paper
from .space import push_report as push_report
