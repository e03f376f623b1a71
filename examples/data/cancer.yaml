task: binary
threshold: 0.3
columns: {id: id}                     # the others have their default names, `target` and `score`
metrics:
  roc_auc:
  recall:
  f2: {metric: f_alpha, alpha: 2}
slices: [size]
intervals: {level: 0.95}
baseline: constant                    # or a run id, or models:/cancer@champion
gates:
  - {metric: roc_auc, better_by: 0.01}
  - {metric: roc_auc, each: size, no_worse_than: 0.02}
