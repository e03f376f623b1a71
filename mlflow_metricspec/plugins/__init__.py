"""Which tasks, metrics, charts and specs exist, and whose they are."""
