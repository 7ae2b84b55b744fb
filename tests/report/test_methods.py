from dataclasses import fields, replace

import pytest

from brimstone.align.settings import AlignSettings
from brimstone.call.settings import CallSettings
from brimstone.core.workers import Workers
from brimstone.dmr.settings import DmrSettings
from brimstone.report import settings_in_words as words
from brimstone.report.methods import methods_paragraph
from brimstone.report.results import open_results
from brimstone.study.results import RunResults

STEPS = {AlignSettings: words.ALIGNMENT, CallSettings: words.CALLING, DmrSettings: words.COMPARISON}


@pytest.fixture(scope="module")
def results(reads_run):
    with open_results(RunResults.read(reads_run), Workers(1)) as results:
        yield results


def paragraph(results, align=None, call=None):
    record = results.record
    changed = {
        "align_settings": record.align_settings | (align or {}),
        "call_settings": record.call_settings | (call or {}),
    }
    return methods_paragraph(replace(results, record=replace(record, **changed)))[0]


@pytest.mark.parametrize("settings", STEPS)
def test_each_setting_is_described_or_declared_irrelevant(settings):
    """A DMR method's own settings are all listed by name, so they need no words."""
    names = {field.name for field in fields(settings)} - {"of_method"}
    known = {*STEPS[settings], *words.TOLD_IN_SENTENCES, *words.IRRELEVANT}
    assert names - known == set(), "add these to report/settings_in_words.py"
    assert set(STEPS[settings]) <= names


def test_filters_are_told_only_when_they_are_in_force(results):
    told = paragraph(
        results,
        {"clip_r1": 8},
        {"known_variants": "/data/dbsnp.vcf.gz", "max_unconverted": 0, "mask_r2": [2, 0]},
    )
    for phrase in (
        "8 bases were clipped from the start of read 1",
        "the variants of dbsnp.vcf.gz",
        "over 0 unconverted cytosines",
        "2 and 0 bases were masked",
    ):
        assert phrase in told and phrase not in paragraph(results)


def test_a_setting_without_words_is_still_listed(results):
    assert "further settings were new-filter 3" in paragraph(results, call={"new_filter": 3})


def test_the_defaults_tell_blocks_and_genes_and_claim_no_whole_genome(results):
    told = paragraph(results)
    assert "Blocks of broad change" in told and "the genes of genes.bed" in told
    assert "wgbs" not in told.lower() and "further settings" not in told


def test_a_lower_bound_is_rounded_down(results):
    samples = [
        replace(it, call=replace(it.call, conversion=0.9958)) for it in results.quality.samples
    ]
    changed = replace(results, quality=replace(results.quality, samples=samples))
    assert "was at least 99.5%" in paragraph(changed)
