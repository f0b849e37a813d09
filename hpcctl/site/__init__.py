"""The site file: reading it, checking it, and what follows from it. No network, no Node."""
