"""What can be said of a plan before it runs: its schema, its cost, and its precision."""
