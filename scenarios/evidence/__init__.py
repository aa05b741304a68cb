"""The evidence behind a verdict: what happened in each frame, how sure each result is, and a summary in plain words."""
