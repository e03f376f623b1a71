# FORWARD
# ruff: noqa
from .shared_checks import refuse_default_threshold as refuse_default_threshold
from .shared_checks import probabilities_called_logits as probabilities_called_logits
from .shared_checks import check_saturation as check_saturation
from .shared_checks import refuse_shifted_labels as refuse_shifted_labels
