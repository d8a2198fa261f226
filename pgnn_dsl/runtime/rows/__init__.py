"""Laws on a long table."""
