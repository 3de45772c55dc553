"""`informer segment --ray`: the same jobs, handed to the workers of a Ray cluster."""
