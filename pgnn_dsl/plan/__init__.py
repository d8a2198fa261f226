"""From a checked constraint to loops and arithmetic, decided once for every back end."""
