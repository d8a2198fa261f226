"""Audits of arrays, which may be larger than memory."""
