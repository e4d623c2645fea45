"""The subcommands: resume, eval, export and report."""
