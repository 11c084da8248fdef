"""The Temporal Graph Network."""
