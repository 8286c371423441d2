"""What the figures share: panels, axes, colours and marks."""
