import os
import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from brimstone.core.kernels import kernel

@kernel
def doubled(values):
    return values * 2

print(doubled(np.array([1.5]).astype(sys.argv[1]))[0], sum(doubled.stats.cache_hits.values()))
"""


def start(folder, cache, kind):
    command, cache = [sys.executable, folder / "script.py", kind], {"BRIMSTONE_CACHE": str(cache)}
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=os.environ | cache, text=True, **pipes)


def test_processes_that_compile_at_once_each_get_their_own_code_back(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    for hits in (0, 1):
        both = [start(tmp_path, tmp_path / "cache", kind) for kind in ("int64", "float64")]
        assert [it.communicate()[0] for it in both] == [f"2 {hits}\n", f"3.0 {hits}\n"]


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    said, warned = start(tmp_path, tmp_path / "script.py" / "cache", "int64").communicate()
    assert said == "2 0\n"
    assert "BRIMSTONE_CACHE" in warned
