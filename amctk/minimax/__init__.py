"""What can be worked out about a family without a network: Bayes rules, least favourable priors, and Γ."""
