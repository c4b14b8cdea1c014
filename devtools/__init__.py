"""Tools for developing stream-nb. They are not part of the installed package."""
