"""A result for people: terminal, Markdown, notebook, pictures and the page."""
