"""What `metricspec init` does: sample the data, guess, and write the guesses down."""
