"""What metrics and charts ask of the data. Each statistic summarizes a batch, and its summaries merge."""
