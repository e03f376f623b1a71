"""Calling a model on a table, and keeping what it returns."""
