"""Image models: finding a device, loading weights, and running the networks."""
