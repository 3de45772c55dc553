"""The `cpu` back end: the exported graph on OpenVINO."""
