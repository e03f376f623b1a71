extends: builtin:fairness
threshold: 0.5
slices: [group]
gates:
  - {metric: selection_rate, across: group, reference: a, ratio_at_least: 0.8}
  - {metric: recall, across: group, gap_at_most: 0.05}
  - {metric: false_positive_rate, across: group, gap_at_most: 0.05}
