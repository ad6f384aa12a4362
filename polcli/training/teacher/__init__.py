"""Stand-ins for the pairs that `train multi` lacks: a sketch of each picture in every other domain."""
