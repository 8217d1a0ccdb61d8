"""The merge queue: stages that read and write, around one pure plan."""
