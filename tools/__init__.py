"""What the project is developed with, and what is no part of the installed package."""
