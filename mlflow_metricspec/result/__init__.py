"""The result of an evaluation, and how it is stored and opened again."""
