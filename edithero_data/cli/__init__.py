"""The `edithero` command. Each public module here holds one `command`, a thin call of a public function."""

import importlib
import logging
import pkgutil
from typing import Any

import click

from edithero_data.core.errors import EditHeroError
from edithero_data.core.version import __version__


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(m.name.rstrip("_") for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_"))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__name__}.{'import_' if name == 'import' else name}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EditHeroError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "Memory ran out. Run the same command with fewer workers or more memory."
            ) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(message) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to continue.", err=True)
            ctx.exit(130)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        click.echo(("Warning: " if warning else "") + record.getMessage(), err=warning)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="edithero")
def main() -> None:
    """Load, rebuild and score EditHero chains of part-level 3D edits."""
    log = logging.getLogger("edithero_data")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
