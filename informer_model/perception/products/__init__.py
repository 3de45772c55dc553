"""One file for each thing that the pipeline makes."""
