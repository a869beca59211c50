"""The tests that cross crates, in a folder for each area."""
