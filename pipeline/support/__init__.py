"""What every other part needs: SQL within a memory limit, arrays, cores and optional libraries."""
