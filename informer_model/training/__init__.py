"""Recipes, losses, the training loop and evaluation."""
