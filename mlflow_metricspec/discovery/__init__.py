"""The spec's key `discover`: a search for *weak slices*, groups of rows in which a model does clearly worse.

    steps.py         the search from start to end; read this first
    scans.py         reads the rows of the candidate and its baseline, and samples the half that is searched
    influence.py     gives each sampled row a loss, from any metric that is made of sums
    features.py      encodes each column for the search, and defines the conditions that describe a slice
    search.py        proposes the slices of one or two columns in which the loss is highest
    confirmation.py  tests those proposals on the other half of the rows
    notices.py       the note that says what the search left out

A search that reports on the rows that it searched finds something even in pure noise. So one half of the rows proposes
slices, and the other half must confirm them. docs/weak-slices.md describes the method, and docs/error-rates.md has the
measured error rates.
"""
