"""What a pack holds, and what this machine has found out about it."""

import hashlib
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict

from edithero_data.core.cache import cache_folder
from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, as_record, parse_json, read_record, write_json
from edithero_data.scoring.results.result import Result, load_result

RECORD = "pack.json"
RUN = "run.json"
RESULT = "result"
OUTPUTS = "outputs"  # an ordinary submission, so `edithero score` takes the zip as it is
HUB_RESULTS = ".eval_results/edithero.yaml"
_MOST_BYTES = 1 << 28  # of any file that is not an output


class MethodRecord(TypedDict):
    """pack.json: what the authors say of their method. None where they did not say."""

    format: Literal[1]
    name: str
    link: str | None
    training_data: str | None
    privileges: list[str]  # inputs beyond the instruction and the target picture
    keeps_state: bool | None  # between the turns of a chain, besides its last mesh


@dataclass(frozen=True, eq=False)
class Pack:
    path: Path
    record: MethodRecord
    result: Result  # whose submission is this zip

    @property
    def verified(self) -> bool | None:
        """Whether these very bytes passed `verify` on this machine; None if it has not been tried.

        The answer is kept in the cache and not in the pack, whose author could write anything.
        """
        return read_record(bool, self._receipt) if self._receipt.exists() else None

    def remember(self, verified: bool) -> None:
        write_json(self._receipt, verified)

    @cached_property
    def _receipt(self) -> Path:
        digest = hashlib.sha256()
        with self.path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return cache_folder() / "verified" / f"{digest.hexdigest()}.json"


def open_pack(path: PathLike) -> Pack:
    path = Path(path).expanduser().absolute()
    record = as_record(MethodRecord, parse_json(read_member(path, RECORD), f"{path}/{RECORD}"), f"{path}/{RECORD}")
    files = {name: read_member(path, f"{RESULT}/{name}") for name in ("summary.json", "turns.parquet")}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        try:
            result = load_result(folder)
        except EditHeroError as error:
            raise EditHeroError(str(error).replace(folder, f"{path}/{RESULT}")) from error
    return Pack(path, record, Result(result.turns, {**result.summary, "submission": str(path)}))


def read_member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(name).file_size > _MOST_BYTES:
                raise EditHeroError(f"{path}/{name} is over {_MOST_BYTES >> 20} MB, which is too large for a pack.")
            return archive.read(name)
    except KeyError as error:
        raise EditHeroError(f"{path} is not a pack: it has no {name}. `edithero pack RESULT` makes one.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise EditHeroError(f"{path} is neither a result's folder nor a whole pack ({error}).") from error
