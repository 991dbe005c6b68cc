"""One file or folder for each method, with its settings, beside what several of them share."""
