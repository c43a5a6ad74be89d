"""What a user does to a store: look into it, check it, and remove from it."""
