task: binary
metrics: [roc_auc, log_loss]
slices:
  week: {columns: [scored_at], period: week}
  income: {bins: {quantiles: 4}}
intervals: {}
paired: false    # the baseline is an earlier month
gates:
  - {metric: roc_auc, no_worse_than: 0.03}
