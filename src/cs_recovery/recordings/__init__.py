"""Bags and tables in and out, and comparison reports."""
