"""All that touches the outside: files, sockets and commands."""
