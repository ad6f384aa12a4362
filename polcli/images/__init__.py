"""Pictures in and out: pixels with their alpha, depth, frames and tags."""
