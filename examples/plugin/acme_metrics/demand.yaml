# The standard for demand forecasts. A repository builds on it with `extends: acme:demand`.
extends: builtin:regression
locked: [metrics]

metrics:
  stock_cost: {shortage: 4, surplus: 1}

baseline: constant
gates:
  - {metric: stock_cost, better_by: 10%}

artifacts: [residuals, stock_balance]
