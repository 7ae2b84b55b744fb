import random
import re

import pysam.bcftools
import pytest

from brimstone.formats import vcf
from brimstone.genome.contexts import CG
from brimstone.genome.reference import load_reference

HEADER = """##fileformat=VCFv4.2
##contig=<ID=chr1>
##FILTER=<ID=Low>
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"""


def changed_by(path, bases):
    (fasta := path.with_name("genome.fa")).write_text(f">0\nCG\n>1\n{bases}\n")
    reference = load_reference(fasta)
    return (vcf.read_known_variants(path, reference, (CG,)) - reference.starts[1]).tolist()


@pytest.mark.parametrize(
    ("record", "changed"),
    [
        ("3 . C T . . . GT ./.", []),
        ("3 . C T . . . GT .", []),
        ("3 . C T . . . DP 12", [2]),
        ("3 . C T . . . GT ./1", [2]),
        ("3 . C CAT . . . GT 0/1", [2, 3]),
        ("3 . C <INS> . . . GT 0/1", [2, 3]),
        ("4 . G GAT . . . GT 0/1", []),
        ("2 . T <DEL> . . END=7 GT 1/1", [2, 3, 6]),
        ("3 . C <DEL:ME> . . SVLEN=-3 GT 1/1", [3]),
        ("2 . T <DEL> . . END=700 GT 0/0", []),
        ("5 . A <DEL> . . END=700 GT 0/1", [6, 7]),
        ("3 . C <*> . . END=8 GT 0/1", []),
    ],
)
def test_what_a_record_changes(tmp_path, record, changed):
    path = tmp_path / "known.vcf"
    path.write_text("\t".join([HEADER, "FORMAT", "donor\nchr1", *record.split()]) + "\n")
    assert changed_by(path, "ATCGATCGAT") == changed


def slow_changes(records, bases):
    changed = set()
    for start, ref, alts, passes, genotypes in records:
        carried = {int(it) for it in re.findall(r"\d+", genotypes)}
        last = start + len(ref) - 1
        for number, alt in enumerate(alts, 1):
            if not passes or (genotypes and number not in carried):
                continue
            if alt == "<DEL>":
                changed |= set(range(start + 1, last + 1))
            elif alt.isalpha():
                changed |= {start + at for at in range(len(ref)) if alt[at : at + 1] != ref[at]}
                if len(alt) > len(ref) and bases[last : last + 2] == "CG":
                    changed |= {last, last + 1}
    return sorted(at for at in changed if "CG" in bases[at - 1 : at + 2])


@pytest.mark.parametrize("form", ["sites.vcf", "donors.vcf.gz", "donors.bcf"])
def test_changes_agree_with_the_definition(tmp_path, monkeypatch, form):
    monkeypatch.setattr(vcf, "_CHUNK_BYTES", 5000)
    chance, records, lines = random.Random(1), [], []
    bases, has_donors = "".join(chance.choices("ACGT", k=20_000)), form.startswith("donors")
    for start in sorted(chance.sample(range(1, 19_990), 2000)):
        ref = bases[start : start + chance.choice([1, 1, 2, 5])]
        alts = chance.sample(["A", "C", "GT", "CGA", "*", "<DEL>"], chance.randint(1, 3))
        genotypes = "\t".join(chance.choices(["./.", "0/0", "0|1", f"./{len(alts)}"], k=2))
        passes = chance.random() < 0.8
        records.append((start, ref, alts, passes, genotypes * has_donors))
        fields = f"{ref.lower()}\t{','.join(alts)}\t.\t{'PASS' if passes else 'Low'}\t."
        lines.append(f"chr1\t{start + 1}\t.\t{fields}" + f"\tGT\t{genotypes}" * has_donors)
    plain = tmp_path / "plain.vcf"
    plain.write_text("\n".join([HEADER + "\tFORMAT\ta\tb" * has_donors, *lines]))
    pysam.bcftools.view("-o", str(tmp_path / form), str(plain), catch_stdout=False)
    assert changed_by(tmp_path / form, bases) == slow_changes(records, bases)
