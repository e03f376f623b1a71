task: regression
metrics: [mae, rmse]
intervals: {}
discover: {}    # by the first metric, in every column without a role
