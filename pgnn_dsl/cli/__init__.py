"""The `pgnn-dsl` command."""
