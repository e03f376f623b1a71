"""The spec's key `monitor`: watches a released model from period to period, against a labelled reference table.

    steps.py       monitoring from start to end; read this first
    tables.py      the two tables that every step reads
    periods.py     measures each metric in the reference and in each period
    mix.py         measures each period under the reference's mix of groups
    unlabelled.py  estimates a classifier's metrics from its scores alone
    drift.py       compares each watched column's distribution in each period with the reference's
    alarms.py      gathers the evidence of the periods, and raises and ends alarms
    records.py     `Watch`, the outcome, and the file in which it is stored

docs/monitoring.md is the user's guide, and docs/error-rates.md has the measured error rates.
"""
