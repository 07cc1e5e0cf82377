"""Made-up slopes whose truth is known."""
