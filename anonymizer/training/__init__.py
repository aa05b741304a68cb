"""Training the parser and the generator. Needs the extra `train`."""
