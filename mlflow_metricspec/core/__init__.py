"""The lowest layer, which every other one imports: base classes, rows, labels, notices, errors and limits."""
