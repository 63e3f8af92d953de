"""Takes one chain through its turns, and records each in the run's folder so that the run can resume."""

import logging
import shutil
import tempfile
import time
from pathlib import Path

import xxhash

from edithero_data.core.errors import EditHeroError, MachineError, MeshError
from edithero_data.core.files import read_record, write_bytes
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import turn_file
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import parse_mesh
from edithero_data.mesh.convert import MeshTypeError
from edithero_data.rollout.faults import MethodError, SetupError, TemporaryError, check_room, classify, one_line
from edithero_data.rollout.ledger import Progress, TurnRecord
from edithero_data.rollout.method import Edit
from edithero_data.rollout.request import LOG, TRANSCRIPT, USAGE, Request, Usage
from edithero_data.rollout.turn import Answer, OpenTurn, Rules, stored_renderer

log = logging.getLogger(__name__)

WORK = ".work"
FIRST_PAUSE = 1.0  # seconds before a retry; each later pause is twice as long, up to a minute


class Rollout:
    """One chain of a run, which carries on from wherever it stopped.

    `finish` plays it with a method. To step it from outside, call `begin`, and then `deliver`, `fail` or `abandon`.
    """

    def __init__(self, dataset: Dataset, id: str, out: Path, rules: Rules) -> None:
        self.dataset, self.chain, self.out, self.rules = dataset, dataset[id], out, rules
        self.work, self.progress = work_folder(out, id), Progress.read(out, id)
        self._last: Answer | None = None
        self._open: OpenTurn | None = None
        self._start = 0.0
        if not self.finished and len(self.progress.turns) == len(self.chain):  # the first release said so separately
            self.progress.finished = True
            self.progress.write(out, id)

    @property
    def finished(self) -> bool:
        """Whether every turn was delivered, or one failed."""
        return self.progress.finished

    @property
    def turn(self) -> int:
        """The number of the turn to play, from 1."""
        return len(self.progress.turns) + 1

    def begin(self) -> Request:
        """Open the next turn and write its inputs. While a turn is open, this gives its request again."""
        if self.finished:
            raise EditHeroError("This chain is finished, and has no turn left to play.")
        if self._open is None:
            self._note_images()
            self.work.mkdir(parents=True, exist_ok=True)
            self._count_killed_attempts()
            folder = Path(tempfile.mkdtemp(prefix=f"turn{self.turn:02d}-", dir=self.work))
            turn = OpenTurn(self.dataset, self.chain, self.turn, self._previous(), self.rules, folder)
            for name, make in turn.files().items():
                (folder / name).write_bytes(make())
            self._restore_memory(turn.request.memory)
            self._open, self._start = turn, time.perf_counter()
        return self._open.request

    def deliver(self, output: object = None) -> None:
        """Record the open turn's result: any usual mesh, or None for the file `request.output`.

        A missing or invalid one raises MethodError, and the turn stays open.
        """
        request, seconds = self.begin(), time.perf_counter() - self._start
        assert self._open is not None
        try:
            answer = self._open.accept(output)
            stored = answer.stored()
        except MeshError as error:
            raise MethodError(f"invalid output: {error}") from error
        assert stored.glb is not None
        write_bytes(self._path(self.turn), stored.glb)
        record = self._record(request, seconds, _checksum(stored.glb))
        # A file that was made here no longer shows what the method's own one lacked.
        record.warning = "; ".join(text for text in answer.mesh.warnings if text not in stored.mesh.warnings) or None
        record.remembered = not self.rules.reset and request.memory.is_dir() and any(request.memory.iterdir())
        _forget(self._memory(self.turn))
        if record.remembered:
            request.memory.rename(self._memory(self.turn))
        self._close(request)
        self._last = stored
        self.progress.add(record, finished=self.turn == len(self.chain))
        self.progress.write(self.out, self.chain.id)
        _forget(self.work if self.finished else self._memory(record.turn - 1))

    def fail(self, reason: str) -> None:
        """Charge the open turn to the method, which blocks the chain. Its memory is kept for `--retry-failed`."""
        request = self.begin()
        record = self._record(request, time.perf_counter() - self._start, None)
        self._path(self.turn).unlink(missing_ok=True)  # an interrupted attempt may have left one
        self._close(request)
        self.progress.failure = {"turn": self.turn, "reason": one_line(reason)}
        self.progress.add(record, finished=True)
        self.progress.write(self.out, self.chain.id)

    def abandon(self, reason: str = "interrupted") -> None:
        """Drop the open turn, if any, through no fault of the method. The calls and tokens that it used still count."""
        if self._open is not None:
            request = self._open.request
            self.progress.spend(self._record(request, 0, None))
            self.progress.attempts += 1
            self.progress.waiting_for = one_line(f"turn {self.turn}: {reason}")
            self._close(request)
            self.progress.write(self.out, self.chain.id)

    def finish(self, edit: Edit, retries: int) -> None:
        """Play the remaining turns. After `retries` further attempts at one turn, the chain is left pending."""
        faults = 0
        while not self.finished and faults <= retries:
            if faults:
                time.sleep(min(FIRST_PAUSE * 2 ** min(faults - 1, 10), 60))
            request = self.begin()
            try:
                self._play(edit, request)
                faults = 0
            except (TemporaryError, MachineError, MemoryError) as error:
                self.abandon(str(error) or type(error).__name__)
                faults += 1
            except (SetupError, MeshTypeError) as error:
                self.abandon(str(error))
                raise
            except KeyboardInterrupt:
                self.abandon()
                raise

    def _play(self, edit: Edit, request: Request) -> None:
        try:
            self.deliver(_attempt(edit, request))
        except MethodError as error:
            check_room(request.folder)
            self.fail(str(error))

    def _count_killed_attempts(self) -> None:
        for path in self.work.glob(f"turn*/{USAGE}"):
            usage = read_record(Usage, path)
            path.unlink()
            self.progress.spend(TurnRecord(self.turn, 0, usage.calls, usage.input_tokens, usage.output_tokens, 0, None))
            self.progress.write(self.out, self.chain.id)

    def _previous(self) -> Answer | None:
        if self.turn == 1 or self.rules.reset:
            return None
        if self._last is None:
            glb = self._path(self.turn - 1).read_bytes()
            self._last = Answer(parse_mesh(glb), glb)
        return self._last

    def _restore_memory(self, folder: Path) -> None:
        kept = self._memory(self.turn - 1)
        if self.turn == 1 or self.rules.reset or self.progress.turns[-1].remembered is False:
            folder.mkdir()
        elif kept.is_dir():
            shutil.copytree(kept, folder, symlinks=True)  # a copy, so that an interrupted turn cannot spoil it
        else:
            raise EditHeroError(f"{kept} is gone. Delete {self.out / self.chain.id} to run the chain anew.")

    def _record(self, request: Request, seconds: float, checksum: str | None) -> TurnRecord:
        usage = request.usage
        seconds = round(float(seconds if usage.seconds is None else usage.seconds), 4)
        counts = int(usage.calls), int(usage.input_tokens), int(usage.output_tokens)
        return TurnRecord(self.turn, seconds, *counts, self.progress.attempts, checksum, remembered=False)

    def _close(self, request: Request) -> None:
        self._open = None
        _keep(request.folder / LOG, self._path(request.turn).with_suffix(".log"))
        _keep(request.folder / TRANSCRIPT, self._path(request.turn).with_suffix(".transcript.json"))
        _forget(request.folder)

    def _note_images(self) -> None:
        if "image" not in self.rules.inputs:
            return
        from edithero_data.render import get_renderer

        renderer, earlier = stored_renderer(self.dataset, self.chain), self.progress.target_images
        source = f"stored: {renderer}" if renderer else f"drawn: {get_renderer().id}"
        # An upgrade may change the default renderer's pixels a little. run.json then lists both.
        upgraded = renderer is None and (earlier or "").startswith("drawn")
        if self.progress.turns and earlier != source and not upgraded:
            raise EditHeroError(
                f"The target images of {self.chain.id} were {earlier}, and are now {source}. "
                f"Delete {self.out / self.chain.id} to run the chain anew."
            )
        self.progress.target_images = source

    def _path(self, turn: int) -> Path:
        return self.out / turn_file(self.chain.id, turn)

    def _memory(self, turn: int) -> Path:
        return _memory_folder(self.out, self.chain.id, turn)


def work_folder(out: Path, id: str) -> Path:
    """A method sees this path, so it does not spell the id, whose family would give the operation away."""
    return out / WORK / fingerprint(id)[:16]


def check_outputs(out: Path, id: str, progress: Progress) -> None:
    """Later turns were made from these files, so a run cannot go on without them."""
    for turn in progress.turns:
        path = out / turn_file(id, turn.turn)
        if turn.checksum and not (path.is_file() and _checksum(path.read_bytes()) == turn.checksum):
            raise EditHeroError(f"{path} was changed or deleted. Delete its folder to run the chain anew.")


def unblock(out: Path, id: str, reset: bool) -> None:
    """Make a blocked chain pending at the turn that failed. The failure stays on record."""
    progress = Progress.read(out, id)
    if progress.failure is None:
        return
    progress.retried.append(progress.failure)
    progress.waiting_for = f"turn {progress.failure['turn']}: {progress.failure['reason']}"
    progress.failure, progress.finished = None, False
    failed = progress.turns.pop()
    progress.spend(failed)
    progress.attempts = failed.retries
    redone = []
    needs_memory = progress.turns and not reset and progress.turns[-1].remembered is not False
    if needs_memory and not _memory_folder(out, id, len(progress.turns)).is_dir():
        log.warning("The memory of %s was not kept, so it starts again from turn 1.", id)
        redone, progress.turns = progress.turns, []
    for turn in redone:
        progress.spend(turn)
    progress.write(out, id)
    for turn in redone:
        (out / turn_file(id, turn.turn)).unlink(missing_ok=True)


def _memory_folder(out: Path, id: str, turn: int) -> Path:
    return work_folder(out, id) / f"memory{turn:02d}"


def _attempt(edit: Edit, request: Request) -> object:
    try:
        return edit(request)
    except (MethodError, TemporaryError, SetupError):
        raise
    except (Exception, SystemExit) as error:
        raise classify(error) from error


def _keep(source: Path, target: Path) -> None:
    if source.is_file():
        write_bytes(target, source.read_bytes())
    else:
        target.unlink(missing_ok=True)


def _forget(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _checksum(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)
