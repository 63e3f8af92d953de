from . import rasa as rasa, render as render, report as report, rollout as rollout
from .core.errors import EditHeroError as EditHeroError, MachineError as MachineError, MeshError as MeshError
from .core.version import __version__ as __version__
from .dataset.chain import Chain as Chain, Listing as Listing, State as State, Turn as Turn
from .dataset.export import export as export
from .dataset.part_files import download_parts as download_parts, stream_parts as stream_parts
from .dataset.push import push as push
from .dataset.reader import Dataset as Dataset, load as load
from .dataset.rendering import add_renders as add_renders
from .dataset.training import Pairs as Pairs
from .dataset.training.voxels import mesh_to_voxels as mesh_to_voxels, voxels_to_mesh as voxels_to_mesh
from .dataset.verify import verify as verify
from .demo import run_demo as run_demo
from .engine.build import build as build
from .engine.materials import Finish as Finish
from .engine.review import Review as Review, review as review
from .engine.vision import Vision as Vision
from .mesh import Mesh as Mesh, MeshLike as MeshLike, as_mesh as as_mesh, read_mesh as read_mesh, to_glb as to_glb
from .mesh.trimesh_io import to_trimesh as to_trimesh
from .render.cameras import Camera as Camera
from .render.renderers import get_renderer as get_renderer
from .report.comparison import Comparison as Comparison, compare as compare
from .report.figures.grid import write_grid as write_grid
from .report.figures.qualitative import write_figure as write_figure
from .report.figures.sheets import show as show
from .report.overview import info as info
from .report.packs.verifying import PackCheck as PackCheck, verify_pack as verify_pack
from .report.packs.writing import pack as pack
from .report.page import write_report as write_report
from .report.paper import results_table as results_table, write_paper as write_paper
from .report.space import push_report as push_report
from .rollout.agent.loop import Agent as Agent
from .rollout.api import run as run
from .rollout.commands import Command as Command, Regenerate as Regenerate
from .rollout.env import Env as Env
from .rollout.faults import MethodError as MethodError, SetupError as SetupError, TemporaryError as TemporaryError
from .rollout.ledger import Run as Run
from .rollout.match.editor import Match as Match
from .rollout.request import Request as Request
from .scoring.api import score as score, score_baseline as score_baseline
from .scoring.check import Check as Check, check as check
from .scoring.in_memory import TurnScores as TurnScores, score_turn as score_turn
from .scoring.results.merge import merge as merge
from .scoring.results.result import Result as Result, load_result as load_result
from .sources.official import import_release as import_release
