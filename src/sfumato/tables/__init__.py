"""Users' files and frames: reading, column types and encoding."""
