task: ratings
columns: {id: request}
metrics:
  pass_rate: {metric: mean, column: correct/value, better: higher, missing_as: 0}
  long: {metric: quantile, column: characters/value, q: 0.9, better: lower}
intervals: {level: 0.95}
gates:
  - {metric: pass_rate, better_by: 0}
