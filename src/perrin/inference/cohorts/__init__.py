"""Many tracks: each on its own, their populations and conditions, on one machine or several."""
