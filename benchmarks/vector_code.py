"""Counts the vector instructions that each kernel of `align` compiles to on this processor.

Usage: python -m benchmarks.vector_code

Numba can't show cached code, so this compiles everything afresh, which takes about a minute.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

# 256 bits and wider on x86, and any vector on Arm.
VECTOR = re.compile(r"%[yz]mm\d|\bv\d+\.\d+[bhsd]")


def align_a_few_reads(folder: Path) -> None:
    os.environ["NUMBA_CACHE_DIR"] = str(folder)  # Numba reads it on import.
    from brimstone.align.pipeline import align_reads
    from brimstone.simulate.genome import simulate_genome
    from brimstone.simulate.reads import simulate_reads

    genome = simulate_genome(folder / "genome.fa", 100_000)
    reads = simulate_reads(genome, folder / "reads", fragments=100, true_levels="none")
    align_reads(genome, *reads.fastqs, output=folder / "reads.bam")


def own_instructions(assembly: str) -> list[str]:
    """Those of the first function. Its wrapper and its callees follow it."""
    return re.findall(r"^\t[a-z].*", assembly.partition(".Lfunc_end")[0], re.MULTILINE)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        align_a_few_reads(Path(folder))
    print("| Kernel | Instructions | On vectors |\n|---|--:|--:|")
    for name, module in sorted(sys.modules.items()):
        if not name.startswith(("brimstone.align", "brimstone.formats", "brimstone.trim")):
            continue
        for kernel in vars(module).values():
            is_own = getattr(kernel, "__module__", None) == name
            if not is_own or not getattr(kernel, "signatures", None):
                continue
            if not kernel.targetoptions.get("forceinline"):
                lines = own_instructions(kernel.inspect_asm(kernel.signatures[0]))
                vectors = sum(bool(VECTOR.search(line)) for line in lines)
                label = f"{name.rpartition('.')[2]}.{kernel.__name__}"
                print(f"| `{label}` | {len(lines):,} | {vectors:,} |")


if __name__ == "__main__":
    main()
