"""A small Django project with a race. The README tests it."""
