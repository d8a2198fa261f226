"""From the syntax tree to a checked program: names, axes and units."""
