"""Ridge solves: exact, through a bounded basis, or through the Gram matrix of the slopes alone."""
