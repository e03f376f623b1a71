from ..tracking.evaluator.artifacts import TableArtifact, TextArtifact

__all__ = ["TableArtifact", "TextArtifact"]
