"""Another process compiles kernels into the cache, where that is safe."""

import shutil
from pathlib import Path

import pytest

import nboost

PROGRAM = """
import sys, threading
from nboost.kernels.ahead import compile_ahead
from nboost.kernels.fixed_point import add_limbs
from nboost.kernels.rows import add_leaf_values

{setup}
compile_ahead(add_limbs, add_leaf_values)
for thread in threading.enumerate()[1:]:
    thread.join()
print(add_limbs.is_cached(), add_leaf_values.is_cached())
"""


def test_kernels_arrive_in_the_cache(run_python, tmp_path):
    assert run_python(PROGRAM.format(setup=""), NBOOST_CACHE_DIR=tmp_path / "new") == "True True"


@pytest.mark.parametrize(
    "setup",
    [
        "sys.frozen = True",
        "sys.executable = None",
        "sys.executable = 'missing/python'",
        "open('cache', 'w').close()",
    ],
)
def test_the_fit_is_left_to_compile_where_no_process_can_help(run_python, tmp_path, setup):
    printed = run_python(PROGRAM.format(setup=setup), NBOOST_CACHE_DIR=tmp_path / "cache")
    assert printed == "False False"


def test_a_zipped_package_starts_no_process(run_python, tmp_path):
    sources = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(nboost.__file__).parent, tmp_path / "copy/nboost", ignore=sources)
    archive = shutil.make_archive(tmp_path / "package", "zip", tmp_path / "copy")
    program = PROGRAM.format(setup="").partition("for thread")[0]
    report = "print('.zip' in sys.modules['nboost'].__file__, threading.active_count())"
    assert run_python(program + report, PYTHONPATH=archive) == "True 1"
