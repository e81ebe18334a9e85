"""How the starter shape generator is made."""
