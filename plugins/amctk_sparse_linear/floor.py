linear_floor=None
