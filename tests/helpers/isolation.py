"""A registry of plugins that a test may change."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from mlflow_metricspec.plugins import registry


@contextmanager
def isolated(rescan=False):
    """Use a copy of the plugin registry, so that what is registered inside the block is forgotten afterwards.

    With `rescan`, the registry is built anew from the entry points instead.
    """
    saved = registry._get_catalogue()
    claims = {key: dict(plugins) for key, plugins in saved.claims.items()}
    copy = replace(saved, claims=claims, owners=dict(saved.owners), broken=list(saved.broken))
    with mock.patch.object(registry, "_state", None if rescan else copy):
        yield
