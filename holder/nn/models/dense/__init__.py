"""The networks of Azizian and Lelarge, which keep a state for every pair of nodes."""
