from .agent.loop import Agent as Agent
from .agent.mcp_server import serve_mcp as serve_mcp
from .api import run as run
from .commands import Command as Command, Regenerate as Regenerate
from .env import Env as Env
from .faults import MethodError as MethodError, SetupError as SetupError, TemporaryError as TemporaryError
from .ledger import Run as Run
from .match.editor import Match as Match
from .request import Request as Request
