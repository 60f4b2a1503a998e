"""The command line, its reports and the terminal app. All that they show comes from `analyses`."""
