"""The shipped weights. README.md in this folder is their model card."""
