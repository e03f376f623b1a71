"""A chart: the statistics it needs, the table made from them, and the picture made from the table."""

import numpy as np

import mlflow_metricspec as ms


def units_short(rows):
    return np.maximum(rows.error, 0)


def units_over(rows):
    return np.maximum(-rows.error, 0)


class StockBalance(ms.Artifact):
    """The mean number of units by which the forecast falls short, and by which it overshoots."""

    name = "stock_balance"
    tasks = ("regression",)

    def statistics(self, setting):
        return [ms.Mean(units_short), ms.Mean(units_over)]

    def chart(self, setting, short, over):
        return ms.Chart(table={"side": ["short", "over"], "units": [float(short), float(over)]})

    def draw(self, figure, result):
        table = result.charts[self.name].table
        axes = figure.add_subplot(title="Stock balance", ylabel="Mean units per row")
        axes.bar(table["side"], table["units"])
