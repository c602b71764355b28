def check_before_training(*a): pass
