"""A measure of picture quality per file."""
