"""Models: the interface, and those that come with the package."""
