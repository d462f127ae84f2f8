"""What is particular to the backend with no daemon."""
