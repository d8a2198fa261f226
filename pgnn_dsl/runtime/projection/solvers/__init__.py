"""Each solver works on many problems at once, changes their state in place, and says which it has solved."""
