"""What all pictures share, and the one chart of every task. matplotlib is imported only to draw."""
