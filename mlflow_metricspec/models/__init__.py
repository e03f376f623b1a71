"""Calls a model on a table, and keeps what it returns."""
