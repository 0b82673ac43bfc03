"""Files as people save them, read as a stream of tables."""
