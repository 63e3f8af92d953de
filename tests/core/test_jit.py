"""Compiled kernels are reused, but never when they are stale or damaged."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from edithero_data.core.jit import kernel
from table import TABLE

@kernel
def look_up(index):
    return TABLE[index]
"""


@pytest.fixture
def look_up(tmp_path):
    """Runs the kernel in a new process, on a table of this value. Gives its answer, and whether it was compiled."""
    (tmp_path / "kernels.py").write_text(KERNEL)

    def run(value):
        (tmp_path / "table.py").write_text(f"import numpy\nTABLE = numpy.array([{value}])")
        script = "from kernels import look_up; print(look_up(0), len(look_up.stats.cache_misses))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        output = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment)
        answer, compiled = map(int, output.split())
        return answer, bool(compiled)

    return run


@pytest.mark.slow
def test_a_kernel_is_compiled_again_only_for_a_changed_table_or_a_damaged_entry(look_up, tmp_path):
    assert look_up(1) == (1, True)
    assert look_up(2) == (2, True)
    assert look_up(1) == (1, False)
    for entry in filter(os.path.isfile, (tmp_path / "cache").iterdir()):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert look_up(1) == (1, True)
    assert look_up(1) == (1, False)
