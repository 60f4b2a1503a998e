"""From the path that a user gives to the files of one trace, through folders and archives."""
