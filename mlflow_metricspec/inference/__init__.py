"""From resamples or folds to intervals: of one value, of a difference, and of several at once.

docs/intervals.md gives the formulas, the references and the measured error rates.
"""
