"""How far an optimum can be trusted: intervals, checks, evidence and verdicts."""
