"""The INFormer network and its storage."""
