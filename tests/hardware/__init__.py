"""The hardware that the compiler makes: its results, its faults and its cycles."""
