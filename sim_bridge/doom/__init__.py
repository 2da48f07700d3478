"""ViZDoom's BASIC scenario: a monster to shoot, seen through a camera that loses pixels."""
