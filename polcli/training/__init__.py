"""Training: one loop, and an objective for each way to learn.

Each of these words has one meaning here:

step           one update of the weights
iteration      one application of the block
stage          one part of a recipe, with settings and a budget of its own
discriminator  the network in a task file that chooses n
critic         heads on a frozen backbone's features, which only training uses
"""
