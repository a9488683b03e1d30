"""Real databases and HTTP services under a world. Nothing loads here, so that production code can import a part."""
