"""What every other part needs: errors, settings, progress and all-or-nothing storage."""
