"""Real CMake projects and real processes."""
