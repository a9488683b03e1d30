"""Stopping in a debugger, and telling why a draw never fired. ADR 30 gives the reasons."""
