# Reads hourly series, one to a line. Prints for each the milliseconds that forecast::stlf takes, and its 48 forecasts.
suppressMessages(library(forecast))
series <- lapply(strsplit(readLines("stdin"), ","), as.numeric)
run <- function(y) stlf(msts(y, seasonal.periods = c(24, 168)), h = 48, level = 80)$mean
invisible(run(series[[1]]))
for (y in series) {
  began <- Sys.time()
  values <- run(y)
  cat(1000 * as.numeric(Sys.time() - began, units = "secs"), values, "\n")
}
