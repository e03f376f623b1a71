"""Shows a `Watch`, the outcome of monitoring, to people. Everything here works from the watch alone.

    reports.py       assembles the page, the terminal's report, the chat message and the notebook's output
    answers.py       the sentences that open each of them: is there an alarm, since when, and why
    moves.py         tells a column that has moved from one that only shows noise
    tables.py        the tables of alarms, periods and columns
    figures.py       chooses and names the pictures, which the next two files draw
    metric_lines.py  a metric from period to period
    drift_charts.py  the map of drift, and a column's distribution beside the reference's
    time_axis.py     the axis of periods that the pictures share
    files.py         the files that a run or an `--output` folder holds
    notebook.py      the `Watch` that users get, which shows itself in a notebook

docs/monitoring.md says how to read the reports.
"""
