import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/development.md lists."""
    if not (folder := os.environ.get("BRIMSTONE_TEST_DATA")):
        pytest.skip("set BRIMSTONE_TEST_DATA to run the tests on real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def program():
    """Finds a program on PATH, or skips the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def brimstone():
    """Runs the command as a user would. With `fails=True` it must fail, and cleanly."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "brimstone", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode > 0) if fails else (result.returncode == 0), result.stderr
        return result

    return run
