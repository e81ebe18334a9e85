"""Pictures: reading and writing them, their colour, and the object in them."""
