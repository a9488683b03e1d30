"""The log-structural built-ins: what most event-sourced systems promise, whatever their domain."""
