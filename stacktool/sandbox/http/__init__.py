"""The server, and everything that happens to a request on its way in and out."""
