"""How good a model is: scores, comparisons and reports."""
