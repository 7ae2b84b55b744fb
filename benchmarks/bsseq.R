# Runs a BSmooth analysis with the R package bsseq, for brimstone to be compared with.
#
#   Rscript bsseq.R SHEET FOLDER [all]
#
# The sheet lists Bismark coverage files of two groups, the control first. The default analysis
# leaves same.tsv and smoothing_seconds.txt in FOLDER. With `all`, the smoothed levels and the other
# analyses follow.

suppressMessages(library(bsseq))
arguments <- commandArgs(trailingOnly = TRUE)
sheet <- read.csv(arguments[1])
control <- which(sheet$group == sheet$group[1])
case <- which(sheet$group != sheet$group[1])
everything <- length(arguments) > 2
serial <- BiocParallel::SerialParam()

save_table <- function(table, name) {
  data.table::fwrite(table, file.path(arguments[2], paste0(name, ".tsv")), sep = "\t")
}
by_site <- function(object, values) {
  data.frame(chrom = as.character(seqnames(object)), start = start(object) - 1, values)
}
well_covered <- function(object) {
  deep <- getCoverage(object) >= 2
  object[rowSums(deep[, case]) >= 2 & rowSums(deep[, control]) >= 2, ]
}
t_statistic <- function(object, variance, correct) {
  BSmooth.tstat(well_covered(object), case, control, estimate.var = variance,
                local.correct = correct, k = 101, verbose = FALSE)
}
paper_filter <- function(regions) {
  subset(regions, n >= 3 & abs(meanDiff) >= 0.1 & invdensity <= 300)
}

files <- file.path(dirname(arguments[1]), sheet$counts)
counts <- sort(read.bismark(files, colData = data.frame(row.names = sheet$sample),
                            strandCollapse = FALSE, BPPARAM = serial, verbose = FALSE))
took <- system.time(narrow <- BSmooth(counts, keep.se = everything, BPPARAM = serial))
writeLines(format(took[["elapsed"]]), file.path(arguments[2], "smoothing_seconds.txt"))
same <- t_statistic(narrow, "same", TRUE)
save_table(paper_filter(dmrFinder(same, verbose = FALSE)), "same")
if (!everything) quit()

save_table(by_site(narrow, getMeth(narrow)), "levels")
save_table(by_site(narrow, getBSseq(narrow, "se.coef")), "errors")
paired <- t_statistic(narrow, "paired", TRUE)
save_table(paper_filter(dmrFinder(paired, verbose = FALSE)), "paired")
normals <- t_statistic(narrow, "group2", TRUE)
save_table(paper_filter(dmrFinder(normals, verbose = FALSE)), "control")
save_table(paper_filter(dmrFinder(normals, cutoff = 4.6, verbose = FALSE)), "cancer")

wide <- BSmooth(counts, ns = 500, h = 20000, BPPARAM = serial)
save_table(by_site(wide, getMeth(wide)), "wide_levels")
for (variance in c("same", "group2")) {
  blocks <- dmrFinder(t_statistic(wide, variance, FALSE), cutoff = 2, maxGap = 10000,
                      stat = "tstat", verbose = FALSE)
  save_table(subset(blocks, width >= 10000), c(same = "blocks", group2 = "cancer_blocks")[variance])
}

# The F-statistic needs three groups, so the samples are dealt into three in turn.
design <- model.matrix(~ factor(rep_len(1:3, nrow(sheet))))
fits <- bsseq:::BSmooth.fstat(narrow, design, diag(3)[, -1], verbose = FALSE)
fits <- bsseq:::computeStat(bsseq:::smoothSds(fits, k = 101, verbose = FALSE))
save_table(by_site(narrow, data.frame(fstat = as.vector(getStats(fits, what = "stat")))), "fstat")
