"""Named checks for tables that could be read without an error, and yet misread."""
