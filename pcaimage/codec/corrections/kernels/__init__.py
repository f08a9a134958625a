"""The inner loops of the corrections coder. They use integers only."""
