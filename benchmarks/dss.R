# Runs DSS with smoothing on each sample sheet given, and writes dss.tsv beside it, best first.
suppressPackageStartupMessages(library(DSS))
for (path in commandArgs(trailingOnly = TRUE)) {
  sheet <- read.csv(path)
  tables <- lapply(file.path(dirname(path), sheet$counts), read.delim)
  groups <- split(sheet$sample, sheet$group)
  tests <- DMLtest(makeBSseqData(tables, sheet$sample), groups$case, groups$control,
                   smoothing = TRUE, ncores = 1)
  found <- callDMR(tests, p.threshold = 0.01)
  regions <- with(found, data.frame(chrom = chr, start = start - 1, end = end + 1,
                                    difference = diff.Methy))
  write.table(regions, file.path(dirname(path), "dss.tsv"), sep = "\t", quote = FALSE,
              row.names = FALSE)
}
