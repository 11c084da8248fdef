"""The commands that train a model and put it to work."""
