"""One loop for every model. A model plugs in through a `Recipe`."""
