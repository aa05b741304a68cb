"""One file a command. Each imports its code only when it is called."""
