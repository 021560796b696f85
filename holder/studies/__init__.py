"""Many trials: running them, and the tables and figures made from their records."""
