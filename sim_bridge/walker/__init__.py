"""BipedalWalker-v3: 24 sensor channels, of which some are lost at each step."""
