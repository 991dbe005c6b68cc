"""Markdown, LaTeX and HTML. Each module escapes all text for its own format."""
