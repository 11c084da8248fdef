"""Spreading tasks over local processes or a Dask cluster."""
