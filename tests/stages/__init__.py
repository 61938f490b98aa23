"""Each stage of the analysis, on values built by hand."""
