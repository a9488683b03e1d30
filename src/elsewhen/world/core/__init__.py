"""The scheduler, processes, waits and fault points. It imports nothing else of `elsewhen`."""
