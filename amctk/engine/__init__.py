"""Playing the game: settings, the step, the loop, checkpoints and tracking."""
