"""Progress bars, and the look of figures."""
