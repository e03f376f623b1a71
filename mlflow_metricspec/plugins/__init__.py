"""Finds the tasks, metrics, charts and named specs that a spec may use.

`hookspecs` defines how a plugin offers them, and `builtin` offers the package's own in the same way. `registry`
collects them all and looks them up by name. `function` turns a plain function into a metric that can be registered.
"""
