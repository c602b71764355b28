"""How close a run came to the minimax procedure."""
