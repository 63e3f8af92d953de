import pickle

import numpy as np
import openpyxl
import pytest
from hypothesis import given, strategies as st

from edithero_data import EditHeroError, rasa
from edithero_data.rasa.loading import read_attributes, read_codes

CLEAN = "id,Length,Höhe\na,1.5,20\nb,-0.25,30\nc,3,1e1\n"
EXPECTED = (["a", "b", "c"], ["Length", "Höhe"], [[1.5, 20], [-0.25, 30], [3, 10]])


def read(folder, text):
    (folder / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    ids, names, values = read_attributes(folder / "a.csv")
    return ids, names, values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        "Our cars,,\n\n" + CLEAN,
        CLEAN.replace("id", "model"),
        CLEAN.replace("id", ""),
        CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"−0,25"'),
        ",id,Length,Höhe\n0,a,1.5,20\n1,b,-0.25,30\n2,c,3,10\n",
        "Length,ID,Höhe\n1.5,a,20\n-0.25,b,30\n3,c,10\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Cars"], [], ["id", "Length", "Höhe"], ["a", 1.5, 20], [], ["b", "-0.25", 30], ["c", 3, 10]):
        book.active.append([None, *row])
    book.create_sheet("Empty")
    book.save(tmp_path / "a.xlsx")
    ids, names, values = read_attributes(tmp_path / "a.xlsx")
    assert (ids, names, values.tolist()) == EXPECTED
    book["Empty"].append(["more"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(EditHeroError, match="several sheets"):
        read_attributes(tmp_path / "a.xlsx")
    (tmp_path / "a.xlsx").write_text("no")
    with pytest.raises(EditHeroError, match="not a readable xlsx"):
        read_attributes(tmp_path / "a.xlsx")


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=6), st.sampled_from([(",", "."), (";", ","), ("\t", ",")]))
def test_numbers_survive_any_locale(tmp_path_factory, values, marks):
    values = [0.5, *values]
    rows = [f"car{row}{marks[0]}{repr(value).replace('.', marks[1])}" for row, value in enumerate(values)]
    found = read(tmp_path_factory.mktemp("table"), "\n".join([f"id{marks[0]}x", *rows]))[2]
    assert found == [[value] for value in values]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("30", ""), "row 3, column 'Höhe': the value is missing"),
        (CLEAN.replace(",30", ""), "row 3, column 'Höhe': the value is missing"),
        (CLEAN.replace("\nb,-0.25", "\n\nb,NaN"), "row 4, column 'Length': the value is missing"),
        (CLEAN.replace("30", "30 mm"), "row 3, column 'Höhe': '30 mm'"),
        (CLEAN.replace("c,", "a,"), "Duplicate id 'a', in row 2 and row 4"),
        (CLEAN.replace("b,", ","), "row 3: the id is missing"),
        (CLEAN.replace("1.5", "1,5"), "row 2: 4 cells"),
        (CLEAN.replace("30", '"1,300"'), "row 3, column 'Höhe': '1,300' could hold"),
        ("id;x\na;1.200\nb;950\n", "'1.200' could hold"),
        (CLEAN.partition("\n")[2], "Add a header row"),
        ("x,y\n1,2\n3,4\n", "no column named 'id'"),
        ("id,x\n", "no rows of data"),
        ("", "no rows of data"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_faults_are_placed(tmp_path, text, message):
    with pytest.raises(EditHeroError, match=f"a.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("latents", "message"),
    [
        (np.ones((4, 2)), "3 rows of attributes but 4 latents"),
        (np.array([[1, 2], [0, 0], [1, 1]]), r"'b' \(row 1.* zero vector"),
        (np.array([[1, 2], [1, 1], [1, np.inf]]), r"'c' \(row 2.* column 1 is inf"),
        (np.ones((3, 2, 2)), r"shape \(3, 2, 2\)"),
        (np.ones((3, 2), complex), "complex"),
    ],
)
def test_bad_latents_are_named(tmp_path, latents, message):
    read(tmp_path, CLEAN)
    np.save(tmp_path / "z.npy", latents)
    with pytest.raises(EditHeroError, match=f"z.npy.*{message}"):
        rasa.load_shapes(tmp_path / "a.csv", latents=tmp_path / "z.npy")


def test_latent_layouts_agree(tmp_path):
    codes = np.arange(6.0).reshape(3, 2)
    np.save(tmp_path / "deepsdf.npy", codes[:, None].astype(">f2"))
    np.savez(tmp_path / "one.npz", codes=codes)
    for name in ("deepsdf.npy", "one.npz"):
        assert np.array_equal(read_codes(tmp_path / name), codes)


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / "z.pt").write_bytes(pickle.dumps(Trap()))
    np.save(tmp_path / "z.npy", np.array([Trap()]))
    np.savez(tmp_path / "z.npz", np.array([Trap()]))
    for name in ("z.pt", "z.npy", "z.npz"):
        with pytest.raises(EditHeroError, match="never opened"):
            read_codes(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("mark", ";|")
def test_marks_inside_cells_are_not_delimiters(tmp_path, mark):
    assert read(tmp_path, f"id,x\na{mark}1,2\nb{mark}1,3\n") == ([f"a{mark}1", f"b{mark}1"], ["x"], [[2], [3]])
