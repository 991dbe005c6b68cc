"""Other libraries' methods, as plain classes. Every choice is made on training rows alone."""
