"""Review threads and drafts: reading them, and finding their lines in other versions of a file."""
