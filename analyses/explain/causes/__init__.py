"""Every cause that time can be charged to. Each is one entry: its evidence, its name, its sentence and its advice."""
