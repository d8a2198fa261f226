"""Long tables: a program over named axes, rewritten as one over rows."""
