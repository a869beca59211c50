"""The `gatecl` command, and the examples and stored files that it runs."""
