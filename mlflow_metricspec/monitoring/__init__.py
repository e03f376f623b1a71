"""The spec's key `monitor`: watches a released model from period to period, against a labelled reference table.

Start at steps.py, which takes these steps:

1. Make the two tables ready.
       tables.py        reads both with the same classes and bins, and measures the reference
       census.py        finds the data's periods, and counts the rows and the labels of each
       wrappers.py      gives the data a column for targets yet to come, and numbers for rows without ids
2. Measure each period.
       drift.py         compares each watched column's distribution with the reference's; it lists its own parts
       periods.py       measures each metric on the labelled rows
       mix.py           measures it under the reference's mix of groups, which groups.py counts and reweights
       unlabelled.py    estimates a classifier's metrics from its scores alone, as calibration.py calibrates them
       measurements.py  holds what these have found; history.py stores that, and joins it to a later call's
3. Judge the periods, without reading any table.
       rules.py         turns the spec's alarms into rules, with their margins in the metrics' units
       alarms.py        raises and ends alarms, on metric_evidence.py or drift_evidence.py, by alarm_limits.py
       findings.py      writes the notices; notices.py declares their kinds
       records.py       `Watch`, the outcome, and the file in which it is stored

docs/monitoring.md is the user's guide, and docs/error-rates.md has the measured error rates.
"""
