"""Files of data: read through pandas and xarray, and written again with some values changed."""
