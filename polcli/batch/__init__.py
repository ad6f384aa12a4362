"""Many files: which becomes which, working through them, and the record of what was done."""
