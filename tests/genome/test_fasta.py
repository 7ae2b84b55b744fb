import pytest

from brimstone.core import bgzf
from brimstone.core.errors import InputError
from brimstone.genome.fasta import read_fasta


def test_bgzip_cut_between_blocks_is_refused(tmp_path):
    fasta, blocks = tmp_path / "a.fa.gz", bgzf.compress(b">a\nACGT\n")
    fasta.write_bytes(blocks + bgzf.END_OF_FILE)
    assert b"".join(codes for _, codes in read_fasta(fasta)) == bytes([0, 1, 2, 3])
    fasta.write_bytes(blocks)
    with pytest.raises(InputError, match="cut short"):
        list(read_fasta(fasta))
