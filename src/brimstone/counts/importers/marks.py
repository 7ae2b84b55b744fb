"""Finds the rows that their source marks as mutated: there, a T need not be an unmethylated C."""

import polars as pl

# The share of reads that show another base from which a site counts as mutated.
_MUTATED_SHARE = 0.2


def is_marked(fields: pl.DataFrame) -> pl.Series | None:
    """None for a layout that has no marks."""
    if "dnmtools_context" in fields:
        return fields["dnmtools_context"].str.ends_with("x")
    if "variant" in fields:
        return fields["variant"] != "No"
    if "effective" in fields and "coverage" in fields:
        # BSMAP scales the coverage by the share of Gs among the other strand's Gs and As.
        return (fields["effective"] <= (1 - _MUTATED_SHARE) * fields["coverage"]) & (
            fields["coverage"] > 0
        )
    if "genotype" in fields:
        # gemBS writes IUPAC codes, with N where it has no call.
        as_cpg, as_other = (
            fields["genotype"].str.contains(it) for it in ("^[CN][GN]", "^[CN][ACTMWYHN]")
        )
        return ~as_cpg.zip_with(fields["context"] == "CG", as_other)
    if "mismatches" in fields:
        return _mismatches_in_context(fields)
    return None


def _mismatches_in_context(fields: pl.DataFrame) -> pl.Series:
    """methylpy counts the reads for and against each base of the context."""
    column, first = ("next_bases", 0) if "next_bases" in fields else ("bases_around", 1)

    def is_mutated(at: int) -> pl.Expr:
        matches, mismatches = (
            pl.col(it).str.split(",").list.get(at, null_on_oob=True).cast(pl.Int64, strict=False)
            for it in ("matches", "mismatches")
        )
        return (mismatches > 0) & (mismatches >= _MUTATED_SHARE * (matches + mismatches))

    is_cpg = pl.col(column).str.slice(first, 2) == "CG"
    return (
        fields.select(is_mutated(first) | (is_cpg & is_mutated(first + 1)))
        .to_series()
        .fill_null(False)
    )
