"""The pure half of `submit`: a snapshot goes in, and a plan or a refusal comes out."""
