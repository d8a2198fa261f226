"""What a caller passes: its names, its conversion to tensors, and what its shapes mean."""
