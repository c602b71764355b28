"""What the computer offers: devices, memory and threads."""
