"""Pictures, made from plain results."""
