"""Worked examples, written on the public interface alone."""
