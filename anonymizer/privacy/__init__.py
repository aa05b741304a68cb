"""Scoring privacy: who a recogniser can still name, and which faces still show."""
