
class Closing:
    def metrics(self): return {}
def close_run(*a): return Closing()
