"""`python -m slopecast.deployments.cli`, by which `up` starts the alert lane."""

from .commands import main

if __name__ == "__main__":
    main()
