"""Label sets, data set layouts and augmentation."""
