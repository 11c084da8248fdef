"""What every other part needs: SQL within a memory limit, a count of cores, and optional libraries."""
