"""Makes a pack from a result and the files that it scored."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, atomic_path, write_bytes
from edithero_data.core.parallel import track
from edithero_data.dataset.chain import turn_file
from edithero_data.mesh import to_glb
from edithero_data.report.packs.anonymous import anonymous_mesh, anonymous_result, without_folders
from edithero_data.report.packs.archive import HUB_RESULTS, OUTPUTS, RECORD, RESULT, RUN, MethodRecord, read_member
from edithero_data.report.packs.hub_results import hub_results
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.result import Result, load_result
from edithero_data.scoring.submission.colours import from_srgb
from edithero_data.scoring.submission.files import OutputFile, with_readable_textures
from edithero_data.scoring.submission.layout import open_submission
from edithero_data.scoring.submission.trees import open_tree


def pack(
    result: PathLike | Result,
    out: PathLike,
    *,
    name: str | None = None,
    link: str | None = None,
    training_data: str | None = None,
    keeps_state: bool | None = None,
    benchmark: str | None = None,
    submission: PathLike | None = None,
) -> MethodRecord:
    """Write a zip of a result, its outputs and its method's record, from which others can score it again.

    Local paths, commands, error messages and the names inside mesh files are left out, so that it suits a blind review.

    Args:
        result: A result, or the folder that `edithero score --out` wrote.
        out: The .zip file. Only an earlier pack is replaced.
        name: The method's name. By default, the result's.
        link: The web address of its paper or code.
        training_data: What it was trained on, in words.
        keeps_state: Whether it remembered more than its last mesh between turns. By default, what run.json says.
        benchmark: The Hub dataset that the pack's `.eval_results` file names.
        submission: The outputs, if they have moved since scoring.

    Returns:
        The method's record, as it was written.

    Example:
        >>> pack("results/mine", "mine.zip", training_data="The train split only")
    """
    scored, path = load_result(result), Path(out).expanduser()
    summary, run = scored.summary, scored.summary["run"] or {}
    _check(scored, path, link)
    record: MethodRecord = {
        "format": 1,
        "name": name or without_folders(scored.name),
        "link": link,
        "training_data": training_data,
        "privileges": list(run.get("privileged") or ()),
        "keeps_state": run.get("keeps_state") if keeps_state is None else keeps_state,
    }
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive, TemporaryDirectory() as folder:

        def add(member: str, data: bytes) -> None:
            # A bare ZipInfo has no date or owner. The fastest level also stays below what readers take for a zip bomb.
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 1)

        digests = {}
        for member, data in _outputs(scored, submission or summary["submission"]):
            add(f"{OUTPUTS}/{member}", data)
            write_bytes(Path(folder, "turn.glb"), data)
            digests[member] = OutputFile(open_tree(Path(folder)), "turn.glb").digest
        rows = zip(*(scored.turns[column].to_pylist() for column in ("chain", "turn")))
        packed = anonymous_result(scored, record, [digests.get(turn_file(*row)) for row in rows])
        for file in sorted(packed.save(Path(folder, RESULT)).glob("[!.]*")):
            add(f"{RESULT}/{file.name}", file.read_bytes())
        for member, value in ((RECORD, record), (RUN, packed.summary["run"])):
            add(member, json.dumps(value, indent=1, ensure_ascii=False).encode())
        add(HUB_RESULTS, hub_results(packed.summary, benchmark))
        if light := summary["settings"]["hdri"]:
            add(str(packed.summary["settings"]["hdri"]), Path(light).read_bytes())
    return record


def _check(result: Result, out: Path, link: str | None) -> None:
    protocol = result.summary["protocol"]["id"]
    if protocol != PROTOCOL.id:
        raise EditHeroError(f"{result.name} was scored under {protocol}, which nobody could verify. Score it again.")
    if result.summary["shard"]:
        raise EditHeroError(f"{result.name} is one shard. Join them with `edithero merge`, and pack the whole.")
    if link and not link.startswith(("https://", "http://")):
        raise EditHeroError(f"The link must be a web address that starts with https://, unlike {link!r}.")
    if out.suffix.lower() != ".zip":
        raise EditHeroError(f"A pack is a .zip file, unlike {out}.")
    if out.exists():
        try:
            read_member(out, RECORD)
        except (EditHeroError, OSError) as error:
            raise EditHeroError(
                f"{out} exists and is not a pack, so it was not replaced. Choose a new name."
            ) from error


def _outputs(result: Result, source: PathLike | None) -> Iterator[tuple[str, bytes]]:
    """Each delivered turn's place in a submission, and its mesh as a GLB that holds its textures."""
    if source is None or not Path(source).expanduser().exists():
        where = "were scored without one folder" if source is None else f"are no longer at {source}"
        raise EditHeroError(f"The outputs of {result.name} {where}. Name their folder with --submission.")
    chains = open_submission(source, list(result.summary["chains"])).chains
    for row in track(result.turns.select(["chain", "turn", "digest"]).to_pylist(), "Packing"):
        if row["digest"] is None:
            continue
        member, files = turn_file(row["chain"], row["turn"]), chains.get(row["chain"])
        if files is None or row["turn"] not in files.names:
            raise EditHeroError(f"{member} is gone from {source}. Restore it, or score the rest again.")
        file = OutputFile(files.tree, files.names[row["turn"]])
        if file.digest != row["digest"]:
            raise EditHeroError(f"{file.name} in {source} has changed since it was scored. Score it again.")
        mesh = with_readable_textures(file.mesh)
        if result.summary["settings"]["vertex_colors"] == "srgb" and file.linear_colours:
            mesh = from_srgb(mesh)
        yield member, to_glb(anonymous_mesh(mesh))
