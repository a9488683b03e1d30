"""What a world that may be told keeps beside its journal: reads, log records and who was running. ADR 31."""
