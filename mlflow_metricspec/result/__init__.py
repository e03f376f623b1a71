"""The result of an evaluation, and how it is stored and opened again.

`model` defines `Result` and its JSON file. Its parts are in `records` (values, gates, charts), `examples` (the rows
behind a number), `resamples` (what is kept for the intervals of later comparisons) and `settings` (the spec, and what
the evaluation really used). `disk` writes files safely.
"""
