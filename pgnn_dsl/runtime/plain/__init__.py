"""The back end of plain torch operations."""
