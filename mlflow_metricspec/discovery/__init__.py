"""Finds weak slices unasked. One half of the rows proposes them, and the other half must confirm them."""
