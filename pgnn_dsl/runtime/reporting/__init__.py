"""From a call to its report."""
