"""Training and scoring with any model, on any device."""
