"""The kinds of prediction problem, such as regression and ranking, each in a folder of its own.

Start with `base.py` and `decoder.py`, which define the interface that every task implements. The other modules beside
them hold what several tasks share.
"""
