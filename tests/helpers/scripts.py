"""Evaluations of each task whose classes, slices and metrics are named in scripts that are hard to draw."""

import numpy as np
from visual_cases import multiclass_case

import mlflow_metricspec as ms

ARABIC = ["قطة", "كلب كبير", "حصان 7"]
HEBREW = ["חתול", "כלב גדול", "סוס 7"]
DEVANAGARI = ["बिल्ली", "क्षत्रिय कुत्ता"]
THAI = ["น้ำพริก", "ที่นี่ผู้ใหญ่"]
NAMES = [*ARABIC, *HEBREW, *DEVANAGARI, *THAI]


def multiclass_in_many_scripts(rows=1500):
    """Return a weighted multiclass result whose classes, slices, folds and one metric have names in four scripts."""
    spec, data = multiclass_case(NAMES, rows)
    data |= {
        "منطقة": np.resize(NAMES, rows),
        "id": np.arange(rows),
        "fold": np.resize(["אחת", "שתיים", "שלוש"], rows),
        "weight": np.linspace(0.5, 2, rows),
    }
    spec["columns"] |= {"id": "id", "fold": "fold", "weight": "weight"}
    spec |= {
        "metrics": {"accuracy": None, "roc_auc": None, "استرجاع": {"metric": "recall", "class": ARABIC[1]}},
        "slices": ["منطقة"],
        "gates": [
            {"metric": "accuracy", "each": "منطقة", "at_least": 0.72, "judge": "point"},
            {"metric": "accuracy", "across": "منطقة", "gap_at_most": 0.02, "judge": "point"},
        ],
    }
    return ms.compute(spec, data)


def very_many_classes(names, **spec_keys):
    """Return a result with 1,100 classes. The first name is taken for the second 30 times, and the last is rare.

    That last class has two rows, and both are taken for the first name. Each of 40 other classes has 5 mistakes.
    """
    others = [f"class {index}" for index in range(1100 - len(names))]
    pairs = [(name, name) for name in [*names[:-1], *others] for _ in range(8)]
    pairs += [(names[0], names[1])] * 30 + [(names[-1], names[0])] * 2
    pairs += [(others[index], others[index + 1]) for index in range(40) for _ in range(5)]
    target, prediction = zip(*pairs, strict=True)
    spec = {"task": "multiclass", "metrics": ["accuracy"], **spec_keys}
    return ms.compute(spec, {"target": target, "prediction": prediction, "w": np.full(len(pairs), 0.5)})
