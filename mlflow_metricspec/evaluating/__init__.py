"""A saved `EvaluationResult` names its artifact classes by a path in this package."""
