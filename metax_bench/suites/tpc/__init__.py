"""The queries of TPC-H and TPC-DS on DuckDB."""
