# A standard for asking whether a binary model treats groups alike. Build on it, with your groups and your gates:
#
#   extends: builtin:fairness
#   slices: [race]
#   gates:
#     - {metric: selection_rate, across: race, ratio_at_least: 0.8}
#     - {metric: false_positive_rate, across: race, gap_at_most: 0.05}
#
# It has no gates of its own, because the gaps below cannot all be closed at once. Where groups differ in their share
# of positives, a model that makes mistakes cannot have equal precision and also equal error rates of both kinds
# (Chouldechova, 2017). Equal selection rates then conflict with either. Gate on the harm that matters for your
# decision, and read the other gaps.
#
# The data needs `target`, and either `prediction` or `score`. A probability is cut at 0.5 unless you state a
# `threshold`, and any other score needs one.
name: fairness
description: Decisions and errors of a binary classifier, to compare between groups
task: binary

metrics:
  # A gap means that one group is flagged more often, whatever the truth (demographic parity).
  # The four-fifths rule is `ratio_at_least: 0.8`, when being flagged is the good outcome.
  selection_rate:

  # A gap means that one group's positives are found less often (equal opportunity).
  recall:
  false_negative_rate:    # 1 - recall: the same gap, and another ratio

  # A gap means that one group's negatives are wrongly flagged more often. With recall, this is equalized odds.
  false_positive_rate:

  # A gap means that a flag is less often right in one group (predictive parity).
  precision:

  # A gap means more mistakes in one group. It can be 0 while the two kinds of mistake fall on different groups.
  accuracy:

intervals: {level: 0.95, resamples: 1000, seed: 0}
