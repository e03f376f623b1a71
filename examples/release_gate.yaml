name: churn-release
description: A challenger must beat the champion overall, and let no region down.
task: binary
columns: {target: churned, id: account}
metrics: [roc_auc, log_loss]
slices: [region]
intervals: {level: 0.95}
baseline: models:/churn@champion
gates:
  - {metric: roc_auc, better_by: 0}
  - {metric: roc_auc, each: region, no_worse_than: 0.02}
artifacts: [roc]
