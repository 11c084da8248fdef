"""Measures of a graph without its times: degrees, communities and short paths."""
