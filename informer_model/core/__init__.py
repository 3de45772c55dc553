"""What every other part builds on. It imports nothing else of ours."""
