"""Editor support: the language server and highlighting."""
