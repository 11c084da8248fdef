"""What every other part needs: SQL within a memory limit, and optional libraries."""
