"""Raw events -> tables that are built at first use: syscalls with their files, and the application's spans."""
