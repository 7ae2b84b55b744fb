import shutil

import pytest

from brimstone.simulate.study import simulate_study
from brimstone.workflow.run import run_study
from tests.workflow.runs import steps_in


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two cases and two controls as reads, and the folder of a clean run on them."""
    home = tmp_path_factory.mktemp("study")
    made = simulate_study(home / "data", length=100_000, samples=(2, 2), dmrs=6, depth=20)
    run_study(made.sheet, reference=made.reference, output=home / "results", threads=2)
    return home


@pytest.fixture
def copy(study, tmp_path, monkeypatch):
    """A copy of the study and its results to change, as the working folder."""
    shutil.copytree(study, tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(copy, capsys):
    """Runs the copied study, and returns the steps that it took, in one thread's order."""

    def run(output="results", **options):
        run_study(
            "data/samples.csv",
            output=output,
            **{"reference": "data/genome.fa", "threads": 1, **options},
        )
        return steps_in(capsys.readouterr().err)

    return run
