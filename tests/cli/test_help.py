import platform
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from brimstone.align.settings import AlignSettings
from brimstone.call.settings import CallSettings
from brimstone.cli.main import SECTIONS, brimstone
from brimstone.dmr.settings import METHODS
from brimstone.simulate.settings import GroupSettings, MethylomeSettings, ReadSettings
from brimstone.smooth.settings import ProfileSettings

COMMANDS = [name for names in SECTIONS.values() for name in names]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example(name):
    result = CliRunner().invoke(brimstone, [name, "--help"])
    assert result.exit_code == 0
    assert "Example" in result.output
    assert f"brimstone {name} " in result.output.partition("Example")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_takes_threads_and_no_option_twice(name):
    top = brimstone.get_command(None, name)
    for command in getattr(top, "commands", {name: top}).values():
        flags = [flag for option in command.params for flag in option.opts]
        assert {"-t", "--threads"} <= set(flags), command.name
        assert len(flags) == len(set(flags)), command.name


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        ("align", [AlignSettings]),
        ("call", [CallSettings]),
        ("smooth", [ProfileSettings]),
        ("dmr", [method.settings for method in METHODS.values()]),
        ("simulate study", [MethylomeSettings, GroupSettings, ReadSettings]),
    ],
)
def test_the_numbers_that_the_help_gives_as_defaults_are_the_librarys(words, settings):
    command = brimstone
    for word in words.split():
        command = command.get_command(None, word)
    shown = {
        option.name: float(match[1])
        for option in command.params
        if (match := re.search(r"\[default: ([\d.e-]+)\]", getattr(option, "help", "") or ""))
    }
    real = {name: it for kind in settings for name in shown if (it := getattr(kind, name, None))}
    assert real
    assert real == {name: shown[name] for name in real}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "brimstone", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "polars", "scipy", "matplotlib", "pysam"}


def test_the_help_of_run_is_short_and_help_all_has_every_option():
    run = brimstone.get_command(None, "run")
    flags = {option.opts[-1] for option in run.params if option.opts[-1].startswith("--")}
    brief, whole = (
        set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", result.output, re.MULTILINE))
        for result in (CliRunner().invoke(brimstone, ["run", it]) for it in ("-h", "--help-all"))
    )
    assert brief == {*run.common, "--help", "--help-all"}
    assert len(brief) < 30
    assert whole == flags | {"--help"}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("run s.csv -o r --reference a.fa --reference=b.fa", "--reference"),
        ("dmr s.csv -o a.tsv --output b.tsv", "--output"),
        ("align g.fa r.fq -o a.bam --trim --no-trim", "--trim/--no-trim"),
        ("simulate counts -o s --samples 2 2 --samples 3 3", "--samples"),
    ],
)
def test_an_option_with_one_value_is_refused_when_given_twice(words, named):
    result = CliRunner().invoke(brimstone, words.split())
    assert result.exit_code
    assert f"{named} is given 2 times" in result.output


def test_a_processor_without_avx2_gets_its_remedy(program):
    if platform.machine() != "x86_64":
        pytest.skip("only x86 processors lack AVX2")
    old = [program("qemu-x86_64"), "-cpu", "Nehalem", sys.executable]
    done = subprocess.run([*old, "-m", "brimstone", "report", "."], capture_output=True, text=True)
    assert done.returncode == 1
    assert "polars[rtcompat]" in done.stderr or "not the folder of a finished run" in done.stderr
