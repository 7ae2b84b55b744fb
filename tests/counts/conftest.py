import pytest

from brimstone.counts import store
from brimstone.counts.importers import lines, sorting
from brimstone.genome.reference import load_reference
from tests.counts.foreign import make_genome, make_sites, save


@pytest.fixture(scope="session")
def genome():
    return make_genome()


@pytest.fixture(scope="session")
def reference(genome, tmp_path_factory):
    fasta = "".join(f">{name}\n{sequence}\n" for name, sequence in genome.items())
    return load_reference(save(tmp_path_factory.mktemp("genome") / "genome.fa", fasta))


@pytest.fixture(scope="session")
def sites(genome):
    return make_sites(genome)


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes small files span many chunks, runs, pages and batches."""
    monkeypatch.setattr(lines, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(sorting, "RUN_ROWS", 301)
    monkeypatch.setattr(store, "_PAGE_ROWS", 37)
    monkeypatch.setattr(store, "_BATCH_ROWS", 111)
