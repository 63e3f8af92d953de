"""Running a command or a function in a child process."""
