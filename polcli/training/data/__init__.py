"""What runs learn from: folders of pictures, damage done to them, and labels that models give them."""
