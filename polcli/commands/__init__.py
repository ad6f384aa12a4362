"""A file per command: parse, call, print. Heavy libraries are imported only when work starts."""
