"""pool, a mixture of several methods' forecasts, and the cheap learners that are its default members."""
