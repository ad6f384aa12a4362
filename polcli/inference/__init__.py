"""Applying tasks to pictures and to batches of files."""
