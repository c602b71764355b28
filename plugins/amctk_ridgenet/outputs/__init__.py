"""From a fitted latent function to what is asked for: a mean, a probability, or quantiles."""
