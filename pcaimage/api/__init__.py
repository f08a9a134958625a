"""All that the commands can do, for arrays and files, with typed results."""
