"""Synthetic people: bodies, faces, hair, clothes and how they move."""
