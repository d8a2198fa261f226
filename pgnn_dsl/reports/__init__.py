"""What a report holds, and how it prints."""
