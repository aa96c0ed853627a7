"""What the benchmarks of selectors and searches share."""
