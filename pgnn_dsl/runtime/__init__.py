"""Where torch starts: inputs, the two back ends, and `Constraints`."""
