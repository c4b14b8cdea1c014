"""What runs as a process: transports, learner, scorer, settings and the command line."""
