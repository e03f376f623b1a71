"""Works on tables as batches of Arrow columns: reads their cells, and cuts, groups, joins and hashes their rows."""
