"""The statistics that metrics and charts are computed from.

A *statistic* is what a metric asks of the rows, such as a mean or the confusion counts. The data may not fit in
memory, so each statistic is computed in three steps, whose interface is in `core/statistic.py`:

1. An *aggregator* reduces each batch of rows to a *summary*. A simple statistic is its own aggregator.
2. The summaries of all batches are merged.
3. The statistic turns the merged summary into its *view*, which is what the metric's formula receives.

For the bootstrap, each row belongs to one of 1,024 *buckets*, by a hash of its id, and a resample draws buckets with
replacement. A view of resamples has a leading axis of resamples, whose first entry is the data itself.

In docstrings, the shape (..., classes) means that an array may have a leading axis of resamples or of thresholds.
"""
