"""BipedalWalker and ViZDoom under dropout: bridges, training and evaluation."""
