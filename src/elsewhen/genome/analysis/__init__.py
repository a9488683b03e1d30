"""What a failing world did, in the terms that genomes use."""
