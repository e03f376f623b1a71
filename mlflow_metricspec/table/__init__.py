"""Tables as batches of Arrow columns: reading their cells, and cutting, grouping and joining their rows."""
