"""Re-identification of whole people, by their clothes and build."""
