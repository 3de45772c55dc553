"""The `informer` command: parse, call, print."""
