task: forecasting
season: 7
columns: {quantiles: {0.1: low, 0.9: high}}
metrics:
  mase:
  wape:
  wql:
  coverage: {level: 0.8}
slices:
  horizon: {bins: [8]}
intervals: {level: 0.95}
baseline: naive
gates:
  - {metric: mase, each: horizon, better_by: 5%}
  - {metric: coverage, within: 0.05}
artifacts: [horizon, quantile_coverage, worst_series, slices]
