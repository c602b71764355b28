"""The file format, its migrations, and writing files whole."""
