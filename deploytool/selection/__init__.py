"""The network that finds selected text in a screenshot."""
