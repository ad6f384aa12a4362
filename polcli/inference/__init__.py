"""From pixels to pixels. A picture flows one way: choose n, then render."""
