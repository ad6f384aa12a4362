"""A format per file. Each has sizes(file), read(data) and write(picture, file, quality)."""
