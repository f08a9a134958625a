"""Many files: `plan` turns paths into jobs, and `runner` sends them through an `Executor`."""
