# A standard for models that score one of two classes. Use it as it is, as `builtin:binary`, or build on it:
#
#   extends: builtin:binary
#   positive_label: churn       # needed unless the labels are 0/1, -1/+1 or false/true
#   threshold: 0.2              # positive when score >= threshold
#   columns: {target: label, score: p_churn}
#   gates:
#     - {metric: roc_auc, at_least: 0.8}
#
# Without `columns`, the data needs `target`, and `score` with the probability of the positive class.
# Predicted labels come from a `prediction` column if there is one, and else from score >= 0.5.
name: binary
description: Ranking, calibration and decisions of a binary classifier, with 95% intervals
task: binary

metrics:
  # How well the scores rank, at any threshold
  roc_auc:
  average_precision:      # the one to watch when positives are rare

  # How good the scores are as probabilities
  log_loss:
  brier:

  # How good the decisions are at the operating threshold
  accuracy:
  precision:
  recall:
  f1:

intervals: {level: 0.95, resamples: 1000, seed: 0}
