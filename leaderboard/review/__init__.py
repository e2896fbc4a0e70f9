"""The page on which people confirm an alignment. It needs none of the service."""
