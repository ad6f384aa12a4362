"""What a run learns, a file for each. An objective's `step` reads top to bottom."""
