"""The `paper` preset: Lee et al.'s Algorithm 1 with the networks of their Table 1."""
