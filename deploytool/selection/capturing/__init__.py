"""Drive real programs on private displays, and take masks from the differences between screenshots."""
