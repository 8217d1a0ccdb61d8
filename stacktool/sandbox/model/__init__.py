"""What GitHub remembers and how it behaves, whichever door a request came through."""
