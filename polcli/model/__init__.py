"""The autoencoder, the block, the discriminators, and the task file that holds them."""
