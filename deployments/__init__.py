"""How slopecast is started: the command line, deployments and the local stack."""
