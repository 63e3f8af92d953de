"""For editors that run elsewhere: export a list of pairs, and read back one output for each."""

import io
from pathlib import Path

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder, write_bytes
from edithero_data.core.spreadsheet import read_sheet, read_text
from edithero_data.core.tables import Table
from edithero_data.mesh import MESH_SUFFIXES, Mesh, to_glb
from edithero_data.rasa.editors import Outputs
from edithero_data.rasa.loading import find_files, read_codes
from edithero_data.rasa.pairs import Pairs
from edithero_data.rasa.shapes import ShapeSet

MAX_EXPORTED = 200_000  # pairs; a longer list is better served by a callable
_ROWS = ["pair", "source_row", "target_row"]


def export_pairs(shapes: ShapeSet, pairs: Pairs, out: PathLike) -> Path:
    """Write pairs.csv, with each pair's change ε, and the shapes: attributes.csv, latents.npy and any made meshes."""
    if len(pairs) > MAX_EXPORTED:
        raise EditHeroError(f"{len(pairs):,} pairs are too many to export; the limit is {MAX_EXPORTED:,}.")
    out = claim_folder(out, "rasa-pairs")
    rows = np.column_stack([np.arange(len(pairs)), pairs.sources, pairs.targets])
    if pairs.folds is not None:
        rows = np.column_stack([rows, pairs.folds[pairs.sources]])
    columns = ["source", "target", *[*_ROWS, "fold"][: rows.shape[1]], *_change_columns(shapes)]
    cells = [
        [shapes.ids[row[1]], shapes.ids[row[2]], *row, *change]
        for row, change in zip(rows.tolist(), pairs.changes(shapes).tolist())
    ]
    table, path = Table("Pairs", columns, cells), out / "pairs.csv"
    # Outputs made for the old list would be scored against the new one without any sign.
    if path.exists() and read_text(path).splitlines() != table.to_csv().splitlines():
        raise EditHeroError(f"{path} holds another list, which outputs may depend on. Choose a new folder.")
    table.save(path)
    save_shapes(shapes, out)
    for name, mesh in zip(shapes.ids, shapes.meshes or ()):
        if isinstance(mesh, Mesh):  # files stay where they are
            if Path(name).name != name:
                raise EditHeroError(f"The id {name!r} cannot name a mesh file. Use ids without slashes.")
            write_bytes(out / "meshes" / f"{name}.glb", to_glb(mesh))
    return path


def save_shapes(shapes: ShapeSet, out: Path) -> None:
    values = [[name, *row] for name, row in zip(shapes.ids, shapes.values.tolist())]
    Table("Attributes", ["id", *shapes.names], values).save(out / "attributes.csv")
    if shapes.latents is not None:
        data = io.BytesIO()
        np.save(data, shapes.latents)
        write_bytes(out / "latents.npy", data.getvalue())


def read_pairs(path: PathLike, shapes: ShapeSet) -> Pairs:
    """An exported list, in the order of its pair numbers. It is refused unless its changes are those of `shapes`."""
    sheet = read_sheet(Path(path))
    names = [*_ROWS, *(["fold"] if "fold" in sheet.header else []), *_change_columns(shapes)]
    if missing := [name for name in names if name not in sheet.header]:
        raise EditHeroError(f"{path} has no column {missing[0]!r}. Use the pairs.csv exported for these attributes.")
    values = sheet.numbers([sheet.header.index(name) for name in names])
    order = np.argsort(values[:, 0], kind="stable")
    rows, changes = np.split(values[order], [-len(shapes.names)], axis=1)
    if not np.array_equal(rows[:, 0], np.arange(len(rows))):
        raise EditHeroError(f"{path}: the pair numbers must run from 0 with none missing or repeated.")
    wrong = ~np.isin(rows[:, 1:], np.arange(len(shapes))).all(axis=1) | (rows[:, 1] == rows[:, 2])
    if not wrong.any():
        sources, targets = rows[:, 1:3].astype(np.int64).T
        folds = None
        if "fold" in names:
            folds = np.full(len(shapes), -1)
            folds[sources] = folds[targets] = rows[:, 3]
        pairs = Pairs(sources, targets, folds)
        wrong = np.abs(changes - pairs.changes(shapes)).max(axis=1) > 1e-4
    if wrong.any():
        raise EditHeroError(
            f"{path}, {sheet.place(order[wrong.argmax()])}: this pair does not match the attribute table. "
            "Score with the same table and --only as the export, or export again."
        )
    return pairs


def read_outputs(path: PathLike, count: int) -> Outputs:
    """A (pairs, D) .npy file, or a folder with a mesh or .npy file named after each pair's number: 0.glb, 1.glb, ..."""
    if not Path(path).is_dir():
        return Outputs(read_codes(path), str(path))
    files = find_files(path, [str(pair) for pair in range(count)], (*MESH_SUFFIXES, ".npy"))
    for extra in sorted(file for file in set(Path(path).iterdir()) - set(files) if file.stem.isdigit()):
        if int(extra.stem) >= count:
            raise EditHeroError(f"{extra} matches none of the {count} pairs. Was it made for another list?")
    if all(file.suffix.lower() != ".npy" for file in files):
        return Outputs(files, str(path))
    codes = [read_codes(file) for file in files]
    for file, code in zip(files, codes):
        if code.shape != (1, codes[0].shape[1]):
            raise EditHeroError(f"{file} has shape {code.shape}, but must be one code of {codes[0].shape[1]} numbers.")
    return Outputs(np.concatenate(codes), str(path))


def _change_columns(shapes: ShapeSet) -> list[str]:
    return [f"change {name}" for name in shapes.names]
