"""The kinds of prediction problem, one folder each. `base.Task` says what a task provides."""
