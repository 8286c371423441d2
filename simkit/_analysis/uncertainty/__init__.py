"""Monte Carlo errors from half-samples, and what makes one unreliable. Plain numpy, no labels."""
