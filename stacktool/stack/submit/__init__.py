"""The pure half of `submit`: a inputs goes in, and a plan or a refusal comes out."""
