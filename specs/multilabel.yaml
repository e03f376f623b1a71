# A standard for models that give a row any number of labels. Use it as it is, as `builtin:multilabel`, or build on it:
#
#   extends: builtin:multilabel
#   columns: {target: tags, prediction: predicted_tags}
#   gates:
#     - {metric: f1, better_by: 0}
#
# Without `columns`, the data needs lists of labels in the columns `target` and `prediction`.
name: multilabel
description: Predicted sets of labels, with 95% intervals
task: multilabel

metrics:
  f1:                                     # the mean over the labels, so a rare one counts as much as a common one
  micro_f1: {metric: f1, average: micro}  # over all cells together, so the common labels decide
  precision:
  recall:
  accuracy:                               # the share of rows with exactly the right labels
  hamming_loss:                           # the share of wrong cells

intervals: {level: 0.95, resamples: 1000, seed: 0}
