flam_floor=None
