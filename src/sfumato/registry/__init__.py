"""Finds methods by name: built in, dropped in or installed. Importing it loads none of them."""
