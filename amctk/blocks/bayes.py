Dictionary=bayes_floor=None
