"""Writes the starter spec of `metricspec init` from a sample of a table.

`target` finds the column with the true values, `guesses` the task and the other columns' roles, and `text` writes the
guesses down as YAML. What is particular to one task is in that task's subclass of `tasks.starter.StarterSpec`.
"""
