task: ratings
columns: {id: request}
metrics:
  correct: {metric: mean, column: correct/value, better: higher, missing_as: 0}
  long: {metric: quantile, column: characters/value, q: 0.9, better: lower}
intervals: {level: 0.95}
gates:
  - {metric: correct, better_by: 0}
