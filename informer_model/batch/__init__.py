"""`informer segment`: every frame of images, videos and bags, once."""
