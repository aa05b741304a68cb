"""Flight under the user's own policy: what it observes, what it commands, and how it is run and kept in the fence."""
