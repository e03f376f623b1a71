"""Whether deciding alike for every row beats a candidate that is judged against `constant`."""

from collections.abc import Iterator, Mapping

from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES
from ..result.model import Result
from .formatting import figure
from .notices import OTHER_CONSTANT_WINS


def check_constant_decisions(candidate: Result, constant: Result, decisions: Mapping[str, Result]) -> Iterator[Notice]:
    """Yield a notice for each gated value that another decision than the baseline's beats.

    `decisions` holds the values of each, under a name such as 'flagging every row'.
    """
    gated = {(gate.metric, gate.each) for gate in candidate.spec.gates if not gate.across}
    ours, baselines = ({(one.metric, one.slice_id): one.value for one in side.values} for side in (candidate, constant))
    for name, decided in decisions.items():
        for other in decided.values:
            own, baseline = ours[other.metric, other.slice_id], baselines[other.metric, other.slice_id]
            signed_score = candidate.metric_info[other.metric].signed_score
            if (other.metric, other.slice_name) not in gated or own is None or other.value is None:
                continue
            # The gate itself weighs the decision that the baseline makes.
            beats_baseline = baseline is None or signed_score(other.value) - signed_score(baseline) > 1e-9 * abs(
                baseline
            )
            if beats_baseline and signed_score(other.value) > signed_score(own):
                subject = f"{other.metric} where {other.slice_description}" if other.slice else other.metric
                yield OTHER_CONSTANT_WINS.notice(
                    f"{subject}: {name} does better than the model, at {figure(other.value, own)} against "
                    f"{figure(own, other.value)}. The baseline `constant` makes the other decision. "
                    "Tune the threshold, or improve the model.",
                    metrics=[other.metric],
                    slice=other.slice,
                    rules=list(RELATIVE_RULES),
                )
