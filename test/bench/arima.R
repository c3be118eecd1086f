# Times forecast::auto.arima on seeded series of five kinds, and prints the series, forecasts and times as JSON.
suppressMessages(library(forecast))
set.seed(as.integer(commandArgs(trailingOnly = TRUE)[1]))
kinds <- list(
  function(t) 10 + 50 * t / length(t) + rnorm(length(t), 0, runif(1, 0.3, 2.5)),
  function(t) 40 + rnorm(length(t), 0, runif(1, 0.5, 4)),
  function(t) 40 + 25 * (t > length(t) * runif(1, 0.3, 0.9)) + rnorm(length(t)),
  function(t) 50 + cumsum(rnorm(length(t), 0, 1.5)),
  function(t) 50 + 15 * sin(t / runif(1, 3, 15)) + as.numeric(arima.sim(list(ar = 0.6), length(t)))
)
invisible(forecast(auto.arima(rnorm(30)), h = 15))
cases <- NULL
for (n in c(8, 30, 60, 200, 1000)) for (kind in rep(kinds, 12)) {
  y <- round(kind(seq_len(n)), 3)
  began <- Sys.time()
  values <- forecast(auto.arima(y), h = 15, level = 80)$mean
  ms <- 1000 * as.numeric(Sys.time() - began, units = "secs")
  cases <- c(cases, sprintf('{"ms":%f,"series":[%s],"values":[%s]}', ms, toString(y), toString(values)))
}
cat("[", paste(cases, collapse = ","), "]")
