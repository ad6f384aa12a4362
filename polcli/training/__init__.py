"""One training loop, with an objective per file."""
