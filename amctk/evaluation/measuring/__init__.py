"""What `evaluate` and `audit` share. Worker processes import this, so it must not import torch."""
