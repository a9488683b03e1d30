"""Small systems with real bugs, for `elsewhen demo`."""
