from collections import Counter

import numpy as np
import pytest

from edithero_data import EditHeroError
from edithero_data.dataset.chain import OPERATIONS
from edithero_data.dataset.subsets import balanced_choice, select_chains


def listing(count, seed=0):
    """Ids, families, hosts and operations like the benchmark's. One family is rare."""
    rng = np.random.RandomState(seed)
    families = ["R", *rng.choice(list("AMPGX"), count - 1, p=[0.1, 0.15, 0.15, 0.35, 0.25]).tolist()]
    kinds = {"A": ["add"], "M": ["retexture"], "R": ["remove"], "P": ["replace"], "G": OPERATIONS[:3], "X": OPERATIONS}
    operations = [rng.choice(kinds[family], min(2 + rng.geometric(0.25), 30)).tolist() for family in families]
    hosts = [f"h{host}" for host in rng.randint(count * 0.7 + 1, size=count)]
    return [f"{family}/c{number}" for number, family in enumerate(families)], families, hosts, operations


@pytest.mark.parametrize("seed", range(3))
def test_mini_mirrors_the_whole(seed):
    ids, families, hosts, operations = listing(457, seed)
    rows = [ids.index(id) for id in balanced_choice(ids, families, hosts, operations)]
    assert len({hosts[row] for row in rows}) == len(rows) == 55
    for family, count in Counter(families).items():
        assert abs(sum(families[row] == family for row in rows) - count * 55 / 457) < 1.2
    whole, part = (Counter(op for row in some for op in operations[row]) for some in (range(457), rows))
    assert all(abs(part[op] / part.total() - whole[op] / whole.total()) < 0.02 for op in OPERATIONS)
    assert part.total() / 55 == pytest.approx(whole.total() / 457, rel=0.05)


def test_mini_is_fixed_whatever_the_order():
    columns = listing(40)
    assert balanced_choice(*columns) == balanced_choice(*(column[::-1] for column in columns))
    assert (
        " ".join(balanced_choice(*columns))
        == "A/c17 G/c12 G/c23 G/c3 G/c33 G/c6 M/c27 P/c31 R/c0 X/c14 X/c18 X/c28 X/c9"
    )
    assert [len(balanced_choice(*listing(count))) for count in (1, 7, 13, 24, 90)] == [1, 7, 12, 12, 30]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ids.txt", "\ufeff# mine\r\n X/toy2_s0 \r\n\r\ng\\toy1_s0\r\nX/toy2_s0"),
        ("ids.txt", "G/toy1_s0 X/toy2_s0  # two"),
        ("ids.csv", 'Chosen 01/02/2026\n\nhost;chain\ntoy1;"G/toy1_s0"\ntoy2;X/toy2_s0\n'),
        ("ids.json", '["X/toy2_s0", "G/toy1_s0"]'),
    ],
)
def test_a_file_of_ids_as_people_write_it(toys, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert select_chains(toys, subset=tmp_path / name) == (["G/toy1_s0", "X/toy2_s0"], name)


@pytest.mark.parametrize("text", ["toy0_s0\nG/toy1_s0", "G/toy1_s0\nwagon", "G/toy1_s0, X/toy9_s0", "chain\n"])
def test_a_mistyped_id_is_never_skipped(toys, tmp_path, text):
    (tmp_path / "ids.txt").write_text(text)
    with pytest.raises(EditHeroError, match="line [12].*The closest|names no chain"):
        select_chains(toys, subset=tmp_path / "ids.txt")


def test_only_mini_is_called_mini(toys, tmp_path):
    assert select_chains(toys, subset="mini") == (toys.ids(), "mini")
    (tmp_path / "mini").write_text("G/toy1_s0")
    assert select_chains(toys, subset=tmp_path / "mini").subset == "mini (file)"
    with pytest.raises(EditHeroError, match="cannot be combined"):
        select_chains(toys, family="G", subset="mini")
    with pytest.raises(EditHeroError, match="no subset 'small'"):
        select_chains(toys, subset="small")
