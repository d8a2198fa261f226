"""Every bundled file, beside what an expert would write by hand."""
