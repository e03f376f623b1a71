# The shipped binary standard, plus what is particular to this model.
name: tumours
extends: ../specs/binary.yaml
positive_label: malignant
slices:
  radius: {columns: [mean radius], bins: [14]}
gates:
  - {metric: roc_auc, better_by: 0.01}
