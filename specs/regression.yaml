# A standard for models that predict a number. Use it as it is, as `builtin:regression`, or build on it:
#
#   extends: builtin:regression
#   columns: {target: price, prediction: predicted_price}
#   gates:
#     - {metric: mae, better_by: 2%}
#
# Without `columns`, the data needs the columns `target` and `prediction`.
name: regression
description: Errors of a regression model, with 95% intervals
task: regression

metrics:
  mae:                    # the typical error, in the target's units
  rmse:                   # the same, with large errors counting for more
  median_absolute_error:  # the same, untouched by outliers
  r2:                     # the share of the target's variance that is explained; 0 is the constant mean
  wape:                   # total error as a share of total target; unlike mape, it allows targets of 0
  bias:                   # above 0, the model predicts too high on average

intervals: {level: 0.95, resamples: 1000, seed: 0}
