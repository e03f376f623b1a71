"""From results to results: paired comparison and gates."""
