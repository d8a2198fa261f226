"""Between a model's arguments and results, and the laws' inputs."""
