"""Users' tables, from files and from DataFrames. It loads pandas, so it is imported on use."""
