"""From a command line to checked jobs, and what the user sees while they run."""
