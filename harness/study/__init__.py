"""From a protocol to jobs, and from their records to labelled results."""
