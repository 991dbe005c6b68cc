"""The parts of the report: each module turns a scoreboard into one section."""
