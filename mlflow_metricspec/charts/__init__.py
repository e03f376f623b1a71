"""What all charts share, and the four charts that every task has: slices, trend, gaps and folds.

A task's own charts are in its folder under `tasks/`. `labels.py` turns users' names into labels, and `abridging.py`
shortens them. Only `canvas.py` imports matplotlib, and it is itself imported only when something is drawn.
"""
