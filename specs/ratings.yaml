# A standard for outputs that a judge, a test suite or people have rated. Use it as it is, as `builtin:ratings`, or
# build on it:
#
#   extends: builtin:ratings
#   columns: {id: request}                # required to compare two versions
#   metrics:
#     rating: {column: correctness/value, missing_as: 0}
#   gates:
#     - {metric: rating, no_worse_than: 0.02}
#
# As it is, the data needs the column `rating`: numbers, true/false, yes/no or pass/fail. For grades, state their
# range beside the column, as in `scale: [1, 5]`.
name: ratings
description: The mean rating, with a 95% interval
task: ratings

metrics:
  rating: {metric: mean, column: rating, better: higher}

intervals: {level: 0.95, resamples: 1000, seed: 0}
