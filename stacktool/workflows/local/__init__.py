"""The commands that rewrite local commits. Each makes a plan, and `engine` carries it out."""
