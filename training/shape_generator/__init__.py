"""How the starter sculptor is made."""
