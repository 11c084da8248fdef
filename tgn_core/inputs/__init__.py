"""What a model may ask for. None of it depends on weights, so it is all worked out on the host."""
