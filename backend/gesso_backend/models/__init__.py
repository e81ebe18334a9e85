"""One folder for each family of models. Features know them only by the protocols."""
