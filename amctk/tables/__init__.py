"""Users' tables: reading CSV files, turning columns into numbers, and writing results."""
