name: churn
task: binary
metrics: [roc_auc, log_loss]
monitor:
  time: scored_at
  period: week
  drift: [segment, income, region]
  adjust_for: [segment]    # so that another mix of customers raises no alarm
  alarms:
    - {metric: roc_auc, worse_by: 0.01}
