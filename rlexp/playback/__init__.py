"""`rlexp-eval`: a saved policy played, filmed and drawn."""
