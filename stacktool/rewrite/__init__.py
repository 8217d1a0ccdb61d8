"""The editor that rewrites local commits: build, move the files, pause, undo."""
