"""What every layer shares: rows, labels, the result, the base classes, errors and limits."""
