"""The Python functions take their commands' options, and editors and mypy know each of them."""

import inspect
import pickle
import subprocess
import sys
from importlib import import_module

import click
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import brimstone
from brimstone.api.keywords import options_of, public_function
from brimstone.api.names import FUNCTIONS
from brimstone.api.stub import STUB, stub_text
from brimstone.cli.main import brimstone as command_line

USERS_SCRIPT = """
import brimstone
from brimstone.call.summary import CallSummary

counts = brimstone.call_methylation("g.fa", "a.bam", output="a.cov", context="CHH", memory="8G")
summary: brimstone.CallSummary = CallSummary.read(counts.with_suffix(".summary.json"))
results: brimstone.ResultsFolder = brimstone.run_study(
    "s.csv", output="r", reference="g.fa", contrast=("tumour", "normal"), covariate=["age"]
)
study = brimstone.load_study(results.root).select(["tumour", "normal"])
found: brimstone.DmrResult = study.compare(paired="patient")
study.plot(1, dmrs=found.regions, flank=500).savefig("best.svg")

brimstone.find_dmrs("s.csv", min_diference=0.1)  # wrong
brimstone.align_reads("g.fa", "r.fq", output="a.bam", clip_r1=[4])  # wrong
study.find_dmrs(pairs="patient")  # wrong
length: int = brimstone.write_report("r")  # wrong
"""


def test_the_stub_is_current():
    assert STUB.read_text() == stub_text(), "Run python -m brimstone.api"


def test_mypy_accepts_a_users_script_but_for_its_mistakes(tmp_path):
    (tmp_path / "script.py").write_text(USERS_SCRIPT)
    command = [sys.executable, "-m", "mypy", "--strict", "script.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    flagged = {int(line.split(":")[1]) for line in said.splitlines() if ": error:" in line}
    lines = enumerate(USERS_SCRIPT.splitlines(), 1)
    assert flagged == {number for number, line in lines if line.endswith("# wrong")}, said


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_names_every_keyword_and_can_be_sent_to_another_process(name):
    function = getattr(brimstone, name)
    parameters = inspect.signature(function).parameters.values()
    assert all(it.kind != it.VAR_KEYWORD and it.annotation != it.empty for it in parameters)
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_wrong_keyword_or_value_is_named():
    with pytest.raises(brimstone.OptionError, match="Did you mean min_difference"):
        brimstone.find_dmrs("s.csv", min_diference=0.1)
    with pytest.raises(brimstone.OptionError, match="--memory: '8' is no size"):
        brimstone.call_methylation("g.fa", "a.bam", output="a.cov", memory="8")
    with pytest.raises(brimstone.OptionError, match="--contrast takes 2 values"):
        brimstone.find_dmrs("s.csv", contrast="tumour")


def typed_values(option):
    if option.is_flag:
        return st.booleans() if option.secondary_opts else st.just(True)
    if isinstance(option.type, click.Choice):
        word = st.sampled_from([spelt for it in option.type.choices for spelt in (it, it.upper())])
    else:
        word = st.sampled_from(["2G", "500m"] if option.metavar == "SIZE" else ["1", "20"])
    one = st.tuples(*[word] * option.nargs) if option.nargs > 1 else word
    return st.lists(one, min_size=1, max_size=2) if option.multiple else one


def words_of(option, value):
    if option.is_flag:
        return [(option.opts if value else option.secondary_opts)[-1]]
    values = value if option.multiple else [value]
    return [it for one in values for it in (option.opts[-1], *(one if option.nargs > 1 else [one]))]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("run_study", ["s.csv"]),
        ("align_reads", ["g.fa", "r.fq"]),
        ("call_methylation", ["g.fa", "a.bam"]),
        ("smooth_counts", ["a.cov"]),
        ("convert_counts", ["a.cov"]),
    ],
)
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_python_and_the_command_line_hand_the_library_the_same(name, arguments, data):
    module, command = FUNCTIONS[name]
    options = {it.opts[-1][2:].replace("-", "_"): it for it in options_of(command).values()}
    chosen = data.draw(st.sets(st.sampled_from(sorted(options.keys() - {"threads"})), max_size=8))
    values = {key: data.draw(typed_values(options[key])) for key in sorted({"output", *chosen})}
    words = [word for key, value in values.items() for word in words_of(options[key], value)]
    library, calls = import_module(f"brimstone.{module}"), []

    def record(*_, **keywords):
        calls.append(keywords)

    record.__signature__ = inspect.signature(getattr(library, name))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, name, record)
        result = CliRunner().invoke(command_line, [command, *arguments, *words])
        public_function.__wrapped__(name)(*arguments, **values)
    assert result.exit_code == 0, result.output
    assert calls[0] == calls[1]


def test_a_function_writes_what_its_command_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    brimstone.simulate_genome("g.fa", length="20k", threads=1)
    made = brimstone.simulate_reads("g.fa", "s", depth=4, chh_level=0.1)
    brimstone.align_reads("g.fa", *made.fastqs, output="a.bam")
    counts = brimstone.call_methylation("g.fa", "a.bam", output="a.cov", context="CHH", memory="8G")
    words = ["call", "g.fa", "a.bam", "-o", "b.cov", "--context", "CHH", "--memory", "8G"]
    assert CliRunner().invoke(command_line, words).exit_code == 0
    assert counts.read_text() == (tmp_path / "b.cov").read_text() != ""
