task: multilabel
classes: [politics, sport, business, science, travel, food]
columns: {target: tags}
metrics:
  f1:
  micro_f1: {metric: f1, average: micro}
  sport_recall: {metric: recall, class: sport}
  average_precision:
  hamming_loss:
intervals: {level: 0.95}
baseline: constant
gates:
  - {metric: f1, better_by: 0.1}
