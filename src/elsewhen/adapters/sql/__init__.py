"""The application's own SQLite database under a world."""
