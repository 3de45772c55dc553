"""The Segmenter, the export and the back ends."""
