"""Long work, queued as rows and run by a worker process."""
