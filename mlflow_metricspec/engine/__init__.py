"""From a spec and a table to a result: check, scan, merge, then apply each formula."""
