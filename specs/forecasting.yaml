# A standard for point forecasts of many series. Use it as it is, as `builtin:forecasting`, or build on it:
#
#   extends: builtin:forecasting
#   season: 7
#   baseline: naive
#   gates:
#     - {metric: mase, better_by: 5%}
#
# Without `columns`, the data needs the columns `series`, `time`, `target` and `prediction`. The history, which is
# passed as --history, needs the first three.
name: forecasting
description: Errors of forecasts, with 95% intervals over the series
task: forecasting

metrics:
  mase:   # each series' error beside its own seasonal changes, so that large and small series count alike
  rmsse:  # the same, with large errors counting for more
  mae:    # the typical error, in the target's units
  wape:   # total error as a share of total target
  bias:   # above 0, the forecasts are too high on average

intervals: {level: 0.95, resamples: 1000, seed: 0}
